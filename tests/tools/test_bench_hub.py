"""`bench hub`, with a small fleet."""

from tools.bench.hub import bench_hub


def test_a_fleet_syncs_at_once_without_loss_and_the_page_is_timed():
    report = bench_hub(robots=3, each=1, indexed=300, finetune=False, say=print)
    expected = {"episodes": 3, "lost": 0, "counted_twice": 0, "policies_installed": 3, "errors": []}
    assert expected.items() <= report["fleet"].items()
    assert report["page"]["episodes"] == 300 and all(report["page"]["seconds"].values())
