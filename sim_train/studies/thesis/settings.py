"""The settings of an agent and of the study. Each default is ours unless it is marked as the thesis's."""

from typing import Annotated

from msgspec import Meta

from policy.settings_file import Settings
from sim_train.learn.settings import Count, Rate, Weight
from sim_train.networks.settings import Width
from sim_train.sim.settings import RewardSettings, SimSettings
from sim_train.world.presets import Share

Frames = Annotated[int, Meta(ge=1, le=10**9)]
ReplayFrames = Annotated[int, Meta(ge=1000, le=1_000_000)]  # of 14 kB each
Schedule = Annotated[tuple[Rate, ...], Meta(min_length=1, max_length=100)]  # evenly spaced, from start to end
Few = Annotated[int, Meta(ge=1, le=256)]

PRIZE, STEP_COST = 150.0, 1.0
NO_REWARDS = dict.fromkeys(RewardSettings.__struct_fields__, 0.0)
SIM = SimSettings(
    preset="limited", rewards=RewardSettings(**NO_REWARDS | {"found": PRIZE, "collision": -PRIZE, "step": -STEP_COST})
)


class AgentSettings(Settings, frozen=True):
    episodes: Annotated[int, Meta(ge=1, le=1_000_000)] = 4000  # the thesis's, hindsight replays included
    frames: Frames = 1  # training goes on until it has had these too
    envs: Few = 64
    channels: tuple[Width, Width, Width] = (16, 32, 32)
    memory: Width = 64
    hidden: Width = 128

    epsilon: Share = 0.1  # the thesis's, reached from 1
    epsilon_frames: Frames = 76_750  # the thesis's
    replay_frames: ReplayFrames = 50_000
    warm_up_frames: Annotated[int, Meta(ge=1, le=800)] = 800  # in the replay, before it is learned from
    frames_per_update: Count = 128
    runs: Few = 4  # an update's transitions come in this many runs...
    run_steps: Few = 32  # ...of this many, whose windows share their frames
    learning_rate: Schedule = (1e-3, 2e-4)
    gamma: Share = 0.97
    tau: Rate = 0.05  # of the way that the target network moves at each update
    trace: Share = 0.0  # lambda; the thesis looks one step ahead
    double: bool = False  # double Q-learning, which the thesis does without
    dueling: bool = False  # learn the last layer as a value plus small advantages
    auxiliary: Weight = 0.0  # of a loss for telling, from the LSTM's output, where obstacles and the target are
    timeout_ends: bool = True  # as in the thesis, nothing is expected after the 150th step

    curious: bool = False
    easy_share: Share = 0.25  # of the episodes, at the start, with the target in the robot's room
    head_starts: bool = False  # episodes begin on the way to the target, farther from it as the agent improves
    hindsight: bool = True


class TunedSettings(AgentSettings, frozen=True):
    """The thesis's network and rewards, and all else as we found best."""

    frames: Frames = 2_000_000
    epsilon: Share = 0.04
    replay_frames: ReplayFrames = 30_000
    run_steps: Few = 48
    learning_rate: Schedule = (1e-3, 7.625e-4, 5e-5)
    gamma: Share = 0.985
    tau: Rate = 0.1
    trace: Share = 0.8
    double: bool = True
    dueling: bool = True
    auxiliary: Weight = 1.0
    timeout_ends: bool = False
    easy_share: Share = 0.0
    head_starts: bool = True
    hindsight: bool = False


class StudySettings(Settings, frozen=True):
    seeds: Few = 3
    eval_episodes: Annotated[int, Meta(ge=1, le=100_000)] = 500
    agent: AgentSettings = AgentSettings()  # of the arm `drqn`, from which the other five differ by their names
    recipe_seeds: Few = 2
    recipe_frames: Frames = 1_500_000
    tuned_seeds: Few = 2
    tuned: TunedSettings = TunedSettings()

    def __post_init__(self) -> None:
        if self.agent.curious or not self.agent.hindsight:
            raise ValueError("each arm sets agent.curious and agent.hindsight for itself; choose arms with --arm")
