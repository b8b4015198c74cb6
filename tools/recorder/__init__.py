"""The parts of record-consequences. tests/conformance/consequences/NOTES.md says what it records."""
