"""The agents of the thesis: DRQN, curiosity, easy missions and hindsight replay, in the `limited` preset."""
