"""The parts of `taskyard connect`: finding a forge, checking rights, and supplying the connector."""
