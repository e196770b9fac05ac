import json
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from taskyard.client.documents import read_documents, write_documents, write_json
from taskyard.core.errors import InvalidArgument
from taskyard.v1.agent_pb2 import ON_OFFLINE_WAIT, Agent
from taskyard.v1.autopilot_pb2 import Autopilot
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.workflow_pb2 import REVIEWER_PERSON, Workflow

SAMPLE = """\
kind: Agent
name: coder
provider: command
command: run "two words"
on_offline: wait
run_timeout: 1h30m
---
kind: Workflow
name: feature
max_parallel: 4
approval: true
nodes:
  - {id: plan, agent: coder, review: {by: person}, max_retries: 0}
  - {id: api, agent: coder, needs: plan}
"""
RECORDS = [
    Agent(
        name="coder",
        provider="command",
        command=["run", "two words"],
        on_offline=ON_OFFLINE_WAIT,
        run_timeout=timedelta(minutes=90),
    ),
    Workflow(
        name="feature",
        max_parallel=4,
        approval=True,
        nodes=[
            {"id": "plan", "agent": "coder", "review": {"by": REVIEWER_PERSON}, "max_retries": 0},
            {"id": "api", "agent": "coder", "needs": ["plan"]},
        ],
    ),
]
AGENT = "kind: Agent\nname: a\n"


def read(text):
    documents = read_documents(text if isinstance(text, bytes) else text.encode(), "team.yaml")
    return [getattr(document, document.WhichOneof("record")) for document in documents]


@pytest.mark.parametrize(
    "text",
    [
        SAMPLE,
        "\ufeff" + SAMPLE.replace("\n", "\r\n"),
        f"# Our team\n---\n---\n{SAMPLE}...\n---\n# the end\n",
        SAMPLE.replace("kind: Agent", "Kind: agent").replace("wait", "WAIT").replace("true", "Yes"),
        SAMPLE.replace("max_parallel: 4", 'maxParallel: "4"').replace("on_offline", "on-offline"),
        SAMPLE.replace('run "two words"', "[run, two words]").replace("wait", "ON_OFFLINE_WAIT"),
        SAMPLE.replace("max_parallel: 4", "max_parallel: 4.0"),
        SAMPLE.replace("name: coder", "name: coder\nid: 7\ncreate_time: yesterday\nmodel:\nlabels: ~"),
        write_json(RECORDS),
        "\n".join(json.dumps(document, indent="\t") for document in json.loads(write_json(RECORDS))),
    ],
)
def test_files_as_people_save_them_read_alike(text):
    assert read(text) == RECORDS


def test_text_that_yaml_would_take_for_a_value_stays_as_typed():
    [agent] = read("kind: Agent\nname: no\nmodel: 1.10\nenv: {on: off, ZIP: 010, AT: 12:30, DAY: 2030-01-01}")

    assert (agent.name, agent.model) == ("no", "1.10")
    assert agent.env == {"on": "off", "ZIP": "010", "AT": "12:30", "DAY": "2030-01-01"}


def test_json_keeps_escaped_emoji_and_the_digits_of_numbers():
    [agent] = read('{"kind": "Agent", "name": "a", "description": "\\ud83d\\ude00", "model": 4.10}')

    assert (agent.description, agent.model) == ("😀", "4.10")


def test_nodes_can_share_defaults_and_be_joined_by_edges():
    [workflow] = read(
        "kind: Workflow\nname: w\nnodes:\n"
        "- &first {id: a, agent: coder, timeout: 5m}\n"
        "- {<<: *first, id: b}\n"
        "edges: [{source: a, target: b}]"
    )

    assert [(node.id, node.agent, node.timeout.seconds) for node in workflow.nodes] == [
        ("a", "coder", 300),
        ("b", "coder", 300),
    ]
    assert [(edge.source, edge.target) for edge in workflow.edges] == [("a", "b")]


def test_repositories_and_priorities_have_short_forms():
    [autopilot] = read("kind: Autopilot\nname: n\npriority: High\nrepositories: [web, 'git@host:a/b.git']")

    assert autopilot == Autopilot(
        name="n", priority=10, repositories=[{"name": "web"}, {"url": "git@host:a/b.git"}]
    )


def alias_bomb():
    levels = [f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    return "\n".join(["- &a0 x", *levels])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            SAMPLE.replace("needs:", "neds:"),
            r"document 2 \(Workflow 'feature'\), node 'api': 'neds' .* 'needs'\?",
        ),
        (
            SAMPLE.replace("by: person", "by: robot"),
            "node 'plan', review, by: 'robot' is not one of person, agent",
        ),
        (
            SAMPLE.replace("Workflow", "Workflows"),
            "document 2: 'Workflows' is not a kind; did you mean 'Workflow'",
        ),
        (SAMPLE.replace("4", "4.5"), "max_parallel: '4.5' is not a whole number"),
        (SAMPLE.replace("4", "9" * 12), "max_parallel: .*out of range"),
        (SAMPLE.replace("1h30m", "90"), "run_timeout: '90' is not a duration"),
        (SAMPLE.replace("true", "maybe"), "approval: 'maybe' is not true or false"),
        (SAMPLE.replace("---\n", ""), "line 7: the key 'kind' appears twice"),
        ('{"kind": "Agent", "name": "a", "name": "b"}', "the key 'name' appears twice"),
        (AGENT + "max_concurrent: 1\nmaxConcurrent: 2", "'max_concurrent' appears twice"),
        (AGENT + "task_budget: {cost_usd: nan}", "cost_usd: 'nan' is not a number"),
        (AGENT + "command: say 'hello", "command: it cannot be split"),
        (AGENT + "model: [a, b]", "model: it must be one value"),
        (AGENT + "instructions: Note: be brief", "line 3: .* put quotes"),
        (AGENT + "instructions: !include x", "line 3: the tag !include"),
        ("kind: Autopilot\nname: n\ncron: */5 * * * *", "line 3: .* put quotes"),
        ("name: a", "document 1: it needs one `kind`"),
        ("kind: Agent", "it needs a `name`"),
        ("just words", "document 1: it must be a mapping"),
        (AGENT.encode("utf-16"), "save the file as UTF-8"),
        (AGENT + "model: \x00", "control characters"),
        ("&a [*a]", "names no anchor"),
        (alias_bomb(), "with its aliases"),
        (f"- &a {'x' * 2**20}\n" + "- *a\n" * 9, "with its aliases"),
        ("[" * 100_000, "nest"),
        ("- " * 100_000, "nests deeper than 20"),
        ("#" * (8 * 2**20 + 1), "larger than 8 MiB"),
        (f"{AGENT}---\n" * 1001, "more than 1,000 documents"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(text, message):
    with pytest.raises(InvalidArgument, match=f"^team.yaml: .*{message}"):
        read(text)


def test_export_leaves_out_what_only_the_server_sets():
    autopilot = Autopilot(
        id="1", name="n", mode="AUTOPILOT_MODE_RUN", has_webhook=True, prompt="One.\nTwo.\n"
    )

    assert write_documents([autopilot]) == "kind: Autopilot\nname: n\nprompt: |\n  One.\n  Two.\nmode: run\n"


traps = st.sampled_from(["no", "null", "~", "1.10", "", " a", "a\n\n", "\n a", "- a", "a\r\n", "\x85", "#"])
texts = traps | st.text() | st.text(" \n\t'\":#a\u2028")
names = st.text("ano01-", min_size=1)
durations = st.integers(0, 10**10).map(lambda count: timedelta(milliseconds=count))
records = st.one_of(
    st.builds(
        Agent,
        name=names,
        instructions=texts,
        command=st.lists(texts),
        secrets=st.lists(texts),
        env=st.dictionaries(texts, texts),
        run_timeout=durations,
        task_budget=st.fixed_dictionaries({"cost_usd": st.floats(0, 1e9), "tokens": st.integers(0, 2**62)}),
    ),
    st.builds(Repository, name=names, setup=texts, push=st.booleans()),
    st.builds(
        Workflow,
        name=names,
        nodes=st.lists(
            st.fixed_dictionaries({"id": names, "prompt": texts, "max_retries": st.integers(0, 2)})
        ),
    ),
)


@given(st.lists(records, max_size=3), st.sampled_from([write_documents, write_json]))
def test_what_is_written_reads_back_the_same(records, write):
    assert read(write(records)) == records
