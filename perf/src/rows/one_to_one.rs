//! One publisher, one tap.

use super::{EVENT_RATE, Row, against_channels};
use crate::workload;
use crate::job::Shape;

pub const ROW: Row = Row {
    id: "one_to_one",
    unit: EVENT_RATE,
    target: 1.5,
    contest: |_| against_channels(workload::small(), Shape::ONE_TO_ONE),
};
