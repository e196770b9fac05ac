"""Rate limits, as a caller of the gateway meets them."""

from tests.support.http import Http, refusal


def sign_in(browser, token):
    return browser.post("/login", data={"token": token}, headers={"sec-fetch-site": "same-origin"})


def test_limits_on_calls_and_on_failed_sign_ins_say_how_long_to_wait(make_cluster):
    cluster = make_cluster()
    assert cluster.store.terminate() == 0
    cluster.store.env["TASKYARD_CALLS_PER_SECOND"] = "0.1"
    cluster.store.start()
    noisy = cluster.workspace().token
    with Http(cluster.gateway.url, noisy) as http:
        refused = next(
            answer for _ in range(50) if (answer := http.rpc("TokenService/GetCaller")).status_code == 429
        )
        assert (refusal(refused), 0 < int(refused.headers["retry-after"]) <= 10) == (
            (429, "TOO_MANY_CALLS"),
            True,
        )
    with Http(cluster.gateway.url) as browser:
        assert sign_in(browser, cluster.operator_token).status_code == 204
        answers = (sign_in(browser, f"wrong-{number}") for number in range(200))
        refused = next(answer for answer in answers if answer.status_code != 401)
        assert (refusal(refused), "retry-after" in refused.headers) == ((429, "TOO_MANY_REFUSALS"), True)
