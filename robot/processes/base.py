"""The base process: one thread that owns the serial port and runs the reflexes on every frame."""

import select
import time

from drivers.kobuki.feedback import Feedback
from drivers.kobuki.link import Link
from robot import reflexes
from robot.processes.channel import Channel, serve_parent

HEARTBEAT_S = 0.04  # it reports, and minds the lease, even when the base says nothing


def serve(channel: Channel, port: str) -> None:
    state, command = reflexes.State(), reflexes.Command()
    with Link(port) as link:  # however this ends, closing the link stops the wheels
        frames = link.wait_until_live()
        while not channel.hung_up:
            wire, report = reflexes.step(state, frames, command, time.monotonic())
            link.send(wire)
            channel.send(report)
            frames, command = _listen(link, channel, command, any(state.sent))


def _listen(
    link: Link, channel: Channel, command: reflexes.Command, driving: bool
) -> tuple[list[Feedback], reflexes.Command]:
    """Waits for feedback, and returns it with the newest command. A stop does not wait for the next frame."""
    deadline_s = time.monotonic() + HEARTBEAT_S
    while True:
        left_s = deadline_s - time.monotonic()
        select.select([link.fileno(), *([channel.fileno()] if driving else [])], [], [], max(left_s, 0))
        frames, command = link.read(), channel.newest() or command
        if frames or left_s <= 0 or channel.hung_up or (driving and not (command.v_mps or command.w_radps)):
            return frames, command


if __name__ == "__main__":
    serve_parent(serve, reflexes.Command)
