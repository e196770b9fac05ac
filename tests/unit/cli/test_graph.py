from hypothesis import given
from hypothesis import strategies as st

from taskyard.cli.graph import draw, margins


def drawing(needs):
    return draw(needs, lambda _: "●", lambda node: [node]).plain.splitlines()


def test_a_diamond_forks_and_joins_whatever_the_order_of_its_nodes():
    assert drawing({"join": ["api", "docs"], "plan": [], "api": ["plan"], "docs": ["plan"]}) == [
        "●    plan",
        "│",
        "├─●  api",
        "│ │",
        "● │  docs",
        "│ │",
        "●─╯  join",
    ]


def test_nodes_that_need_nothing_of_each_other_are_not_joined():
    assert drawing({"a": [], "b": []}) == ["●  a", "", "●  b"]


def test_a_graph_too_wide_to_draw_names_the_dependencies():
    sources = [f"n{number}" for number in range(20)]

    assert drawing(dict.fromkeys(sources, ()) | {"end": sources})[-1] == f"●  end  {', '.join(sources)}"


@given(st.lists(st.sets(st.integers(0, 9)), max_size=10))
def test_the_lines_of_a_drawing_lead_to_exactly_the_dependencies(choices):
    needs = {str(node): [str(each) for each in chosen if each < node] for node, chosen in enumerate(choices)}
    above = {}  # the node that each lane comes from

    for node, row, beneath in margins(needs):
        glyphs = dict(enumerate(row[::2]))
        assert {above[lane] for lane in above if glyphs[lane] != "│"} == set(needs[node])
        owners = above | {row.index("●") // 2: node}
        above = {lane: owners[lane] for lane, glyph in enumerate(beneath[::2]) if glyph == "│"}
    assert not above
