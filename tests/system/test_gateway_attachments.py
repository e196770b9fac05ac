"""Attachments over HTTP."""

from taskyard.core import limits
from tests.support.http import Http, refusal

PAGE = b"<html><script>alert(1)</script></html>"


def test_files_go_up_and_come_down_and_none_is_served_as_a_page(cluster, workspace):
    with Http(cluster.gateway.url, workspace.token) as http, Http(cluster.gateway.url) as stranger:

        def served(name, data):
            stored = http.post("/api/attachments", params={"name": name}, content=data)
            assert stored.status_code == 201, stored.text
            address = f"/api/attachments/{stored.json()['id']}"
            assert refusal(stranger.get(address)) == (401, "NO_TOKEN")
            response = http.get(address)
            assert response.content == data
            assert response.headers["x-content-type-options"] == "nosniff"
            policy = response.headers["content-security-policy"].split("; ")
            assert {"default-src 'none'", "sandbox"} <= set(policy)
            return response.headers["content-type"], response.headers["content-disposition"]

        saved = "application/octet-stream", "attachment; filename*=UTF-8''"
        for name, data, file_name in [
            ("page.html", PAGE, "page.html"),
            ("page.png", PAGE, "page.png"),
            ("drawing.svg", b'<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>', "drawing.svg"),
            ('é"\r\nSet-Cookie: a=b', b"", "%C3%A9_Set-Cookie_a_b"),
            ("largest", bytes(limits.ATTACHMENT_BYTES), "largest"),
        ]:
            assert served(name, data) == (saved[0], saved[1] + file_name)
        assert served("both.html", b"GIF89a" + PAGE) == ("image/gif", "inline; filename*=UTF-8''both.html")

        too_large = http.post("/api/attachments?name=a", content=bytes(limits.ATTACHMENT_BYTES + 1))
        assert refusal(too_large) == (413, "BODY_TOO_LARGE")
        assert refusal(http.post("/api/attachments", content=b"a")) == (400, "EMPTY")
        assert refusal(http.get(f"/api/attachments/{'f' * 32}")) == (404, "ATTACHMENT_NOT_FOUND")
