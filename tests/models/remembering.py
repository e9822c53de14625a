"""Hundreds of tests analyse the same few slides, so a network sees each tile once in a session."""

from joblib import Memory


def remembering(new_runner, folder):
    """The outputs are the real runner's. Other processes, and runners made by hand, keep none."""
    remembered = Memory(folder, verbose=0).cache(_outputs, ignore=["compute"])

    def runner_of(encoder, precision, cache):
        runner = new_runner(encoder, precision, cache)
        compute = runner.outputs
        runner.outputs = lambda tiles: remembered(compute, tiles, encoder.digest, runner.device)
        return runner

    return runner_of


def _outputs(compute, tiles, *_network):
    return compute(tiles)
