"""The proxy and the other ways out. Every server and name here is the test's own; see `hosts`."""

import pytest

from taskyard.v1 import task_pb2
from tests.sandbox.servers import PRIVATE, PUBLIC
from tests.support.certificates import generate_secrets
from tests.support.environment import variables
from tests.support.ports import reserve_address
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

KEY = "dummy-key-of-the-tests"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory, user):
    certificates = generate_secrets(folder := tmp_path_factory.mktemp("tls"), "public.test", PUBLIC)
    user.give(folder)
    return certificates


def fetch_all(rig, urls, allow_hosts):
    rig.agent(f"found = {{url: get(url) for url in {urls * 2}}}", sandbox={"allow_hosts": allow_hosts})
    task = rig.run()
    return list(rig.found(task).values()), rig.notices(task)


def test_only_allowed_hosts_answer_and_each_refusal_is_one_line(rig, serve, certificates):
    plain, secure = serve(PUBLIC), serve(PUBLIC, certificates.tls("gateway"))
    rig.runtime(env={"SSL_CERT_FILE": str(certificates.ca)})
    urls = [
        *(f"http://www.public.test:{plain.port}/page?a=1", f"https://public.test:{secure.port}"),
        *(f"http://other.test:{plain.port}", f"http://{PUBLIC}:{plain.port}", "https://public.test"),
    ]

    answers, notices = fetch_all(rig, urls, [f"*.public.test:{plain.port}", f"public.test:{secure.port}"])

    assert answers[:4] == ["hello", "hello", 403, 403]
    assert "403" in answers[4]
    assert [path for path, _, _ in plain.requests] == ["/page?a=1"] * 2
    assert notices == [
        f"The sandbox refused other.test:{plain.port}; allow it with --allow-host other.test:{plain.port}.",
        f"The sandbox refused {PUBLIC}:{plain.port}; allow it with --allow-host {PUBLIC}:{plain.port}.",
        "The sandbox refused public.test:443; allow it with --allow-host public.test.",
    ]


def test_a_private_address_is_refused_unless_it_is_itself_allowed(rig, serve):
    private, loop, named, local = serve(PRIVATE), serve(), serve(PRIVATE), serve()
    rig.runtime()
    names = [f"private.test:{private.port}", f"loop.test:{loop.port}", f"private.test:{named.port}"]
    addresses = [f"{PRIVATE}:{named.port}", f"localhost:{local.port}"]

    answers, notices = fetch_all(rig, [f"http://{host}" for host in names + addresses], names + addresses)

    assert answers == [403, 403, "hello", "hello", "hello"]
    assert private.requests == loop.requests == []
    assert notices[0] == (
        f"The sandbox refused private.test:{private.port}, which is the private address {PRIVATE}; "
        f"allow it with --allow-host {PRIVATE}:{private.port}."
    )


def test_a_runtime_that_requires_the_sandbox_decides_on_private_addresses(rig, serve):
    allowed, other = f"localhost:{serve().port}", f"localhost:{serve().port}"
    rig.runtime("--require-sandbox", "--allow-host", allowed)
    rig.agent(f"found = get('http://{allowed}')")
    rig.agent(name="asker", sandbox={"allow_hosts": [other]})

    assert rig.found(rig.run()) == "hello"
    assert f"start the runtime with --allow-host {other}" in rig.run("asker").failure_message


def test_its_own_server_works_and_bad_requests_do_not_harm_the_proxy(rig, serve):
    server = serve(PUBLIC)
    rig.runtime()
    rig.agent(
        f"""
        import http.server, threading
        own = http.server.HTTPServer(("127.0.0.1", {server.port}), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=own.serve_forever, daemon=True).start()
        Path("page").write_text("mine")
        found["own"] = get("http://localhost:{server.port}/page")
        found["direct"] = works(socket.create_connection, ("{PUBLIC}", {server.port}))
        proxy = ("127.0.0.1", int(os.environ["http_proxy"].rpartition(":")[2]))
        heads = [b"nonsense", b"GET / HTTP/1.0", b"CONNECT a/b:1 HTTP/1.0", b"GET http://[ HTTP/1.0"]
        found["bad"] = []
        for head in [*heads, b"x" * 70000]:
            with socket.create_connection(proxy) as connection:
                connection.sendall(head + b"\\r\\n\\r\\n")
                found["bad"].append(connection.recv(12).decode())
        found["after"] = get("http://public.test:{server.port}", b"x" * 3000000)
        """,
        sandbox={"allow_hosts": [f"public.test:{server.port}"]},
    )

    found = rig.found(rig.run())

    assert found == {"own": "mine", "direct": False, "bad": ["HTTP/1.1 400"] * 5, "after": "hello"}
    assert len(server.requests[0][2]) == 3_000_000


def test_without_its_proxy_the_tool_has_no_network(rig, serve):
    server = serve(PUBLIC)
    runtime = rig.runtime()
    rig.agent(
        f"""
        gate()
        url = "http://public.test:{server.port}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
        tries = [works(urllib.request.urlopen, url, None, 1), works(direct.open, url, None, 1)]
        Path("draft").write_text(str(tries))
        os.rename("draft", "tries")
        gate("end")
        """,
        sandbox={"allow_hosts": [f"public.test:{server.port}"]},
    )
    rig.workspace.submit()
    folder = rig.wait_at()

    runtime.freeze()  # the proxy is a part of it
    (folder / "gate.open").touch()

    eventually((folder / "tries").exists)
    assert (folder / "tries").read_text() == "[False, False]"
    assert server.requests == []


def test_the_proxy_goes_through_the_runtimes_own(rig, serve):
    server, outer = serve(PUBLIC), serve()
    rig.runtime(env={"https_proxy": f"http://me:pass@127.0.0.1:{outer.port}"})
    host = f"known-to-the-proxy.test:{server.port}"

    answers, _ = fetch_all(rig, [f"http://{host}", f"http://other.test:{server.port}"], [host])

    assert answers == ["hello", 403]
    assert {(path, headers["Proxy-Authorization"]) for path, headers, _ in outer.requests} == {
        (host, "Basic bWU6cGFzcw==")
    }


def test_the_tool_holds_a_stand_in_and_only_the_models_api_gets_the_key(rig, serve, certificates):
    api, other = serve(PUBLIC, certificates.tls("gateway")), serve(PUBLIC)
    login = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": f"https://public.test:{api.port}/base"}
    rig.runtime(env=login | {"SSL_CERT_FILE": str(certificates.ca)})
    rig.agent(
        f"""
        key = os.environ["ANTHROPIC_API_KEY"]
        for url in (os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", "http://other.test:{other.port}"):
            assert get(url, key.encode(), **{{"x-api-key": key, "x-echo": key}}) == "hello"
        assert "{KEY}" not in sh("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | grep -av 'not in sh'; true")
        """,
        provider="claude",
        sandbox={"allow_hosts": [f"other.test:{other.port}"]},
    )

    task = rig.run()

    assert task.status == task_pb2.TASK_STATUS_COMPLETED, task.failure_message
    [(path, headers, stand_in)] = api.requests
    assert (path, headers["x-api-key"]) == ("/base/v1/messages", KEY)
    assert headers["Host"] == f"public.test:{api.port}"
    assert headers["x-echo"] == other.requests[0][1]["x-api-key"] == stand_in.decode() != KEY


@pytest.mark.parametrize("host", ["public.test", PUBLIC])
def test_the_taskyard_command_works_over_mutual_tls_without_the_runtimes_key(lab, user, certificates, host):
    address = {name: reserve_address() for name in ("task-store", "scheduler")}
    address["scheduler"] = address["scheduler"].replace("127.0.0.1", host)
    for name in address:
        settings = {"listen": address[name], "store": address["task-store"], "tls_client_ca": certificates.ca}
        env = variables(certificates.tls(name) | settings) | certificates.tokens
        lab.serve(name, name.replace("-", "_"), env=env)
    tls = certificates.tls("runtime")
    lab.env |= variables(tls | {"server": address["scheduler"]})
    user.give(lab.folder / "home")
    env = {"PATH": "/usr/bin:/bin", "TASKYARD_TOKEN": certificates.tokens["TASKYARD_RUNTIME_TOKEN"]}
    lab.serve("runtime", "runtime_agent", env=env, user=user)
    terminal = Terminal(lab, TASKYARD_TOKEN=certificates.tokens["TASKYARD_OPERATOR_TOKEN"])
    command = f"sh -c 'taskyard agent list && ! cat {tls['tls_key']}'"
    terminal("agent create coder --provider command --sandbox --description Listed --command", command)

    task_id = terminal.json("task submit Go --agent coder")["id"]

    task = eventually(lambda: terminal.json("task get", task_id), lambda task: task.get("end_time"))
    assert "Listed" in task["output"], task
