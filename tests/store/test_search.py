"""Searching issues and tasks."""


def test_a_search_finds_words_in_any_order_phrases_and_issue_numbers(store):
    for title in ("Fix the login page", "The page after login, as in #3", "Other"):
        store.file_issue(title, assignee="coder")
    expected = {
        "PAGE  login": [1, 2],
        '"login page"': [1],
        "login nothing": [],
        "#1": [1],
        "1": [1],
        "#3": [2, 3],
        "#3 other": [3],
        "other 3": [],
        "#" + "9" * 30: [],
        "a " * 1000: [],
    }
    for text, numbers in expected.items():
        assert sorted(issue.number for issue in store.ListIssues(filter={"text": text}).issues) == numbers
        assert [task.issue_number for task in store.tasks(text=text)] == numbers
