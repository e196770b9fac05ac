"""People for the tests of the store."""

from tests.store.harness import OPERATOR


def add_person(store, name, role="member", **fields):
    """Create a person, and return the secret of a token of theirs."""
    person = {"name": name, "email": f"{name}@example.com", "role": f"ROLE_{role.upper()}", **fields}
    store.CreatePerson(OPERATOR, person=person)
    return store.CreateToken(OPERATOR, token={"person": name}).token.secret


def change_person(store, name, as_token=OPERATOR, **fields):
    store.UpdatePerson(as_token, person={"id": name, **fields}, update_mask={"paths": list(fields)})


def add_token(store, kind, as_token=OPERATOR, **fields):
    return store.CreateToken(as_token, token={"kind": f"TOKEN_KIND_{kind.upper()}", **fields}).token.secret
