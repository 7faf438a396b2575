//! Model providers: their wire formats, and streams that go wrong.
