"""The rules of the loop from a tracker's issue to a merged pull request. They know no particular forge."""
