//! Every known event type, with its stability and its typed payload.
