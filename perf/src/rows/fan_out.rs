//! One publisher, eight independent taps.

use super::{EVENT_RATE, Row, against_channels};
use crate::workload;
use crate::job::{Shape, Taps};

pub const ROW: Row = Row {
    id: "fan_out",
    unit: EVENT_RATE,
    target: 2.0,
    contest: |_| against_channels(workload::small(), Shape { taps: Taps::Plain(8), ..Shape::ONE_TO_ONE }),
};
