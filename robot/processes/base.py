"""The base process: one thread that owns the serial port and runs the reflexes on every frame."""

import time

from drivers.kobuki.link import Link
from robot import reflexes
from robot.processes.channel import Channel, serve_parent

HEARTBEAT_S = 0.04  # it reports, and minds the lease, even when the base says nothing


def serve(channel: Channel, port: str) -> None:
    state, command = reflexes.State(), reflexes.Command()
    with Link(port) as link:  # however this ends, closing the link stops the wheels
        frames = link.wait_until_live()
        while True:
            command = channel.newest() or command
            if channel.hung_up:
                return
            wire, report = reflexes.step(state, frames, command, time.monotonic())
            link.send(wire)
            channel.send(report)
            frames = link.read(HEARTBEAT_S)


if __name__ == "__main__":
    serve_parent(serve, reflexes.Command)
