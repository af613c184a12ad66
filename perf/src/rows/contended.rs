//! Two publishers, one tap.

use super::{EVENT_RATE, Row, against_channels};
use crate::workload;
use crate::job::Shape;

pub const ROW: Row = Row {
    id: "contended",
    unit: EVENT_RATE,
    target: 1.5,
    contest: |_| against_channels(workload::small(), Shape { publishers: 2, ..Shape::ONE_TO_ONE }),
};
