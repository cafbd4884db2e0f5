//! The cost from which the service refuses a call whatever the pace, as when it exceeds the whole limit.
//!
//! Each such call would cut the pace with its first attempts, and enough of them would sink it.

pub(super) struct Oversize {
    heaviest_accepted: f32,
    /// The least cost above that of a call that has failed again and again while others got through.
    from: f32,
}

impl Oversize {
    pub const fn new() -> Self {
        Self { heaviest_accepted: 0.0, from: f32::INFINITY }
    }

    pub fn accepted(&mut self, cost: Option<f32>) {
        self.heaviest_accepted = self.heaviest_accepted.max(cost.unwrap_or(0.0));
        if self.heaviest_accepted >= self.from {
            self.from = f32::INFINITY;
        }
    }

    /// Notes a failure, and says whether the call's cost explains it.
    pub fn failed(&mut self, cost: Option<f32>, is_singled_out: bool) -> bool {
        if let Some(cost) = cost.filter(|cost| is_singled_out && *cost > self.heaviest_accepted) {
            self.from = self.from.min(cost);
        }
        self.explains(cost)
    }

    pub fn explains(&self, cost: Option<f32>) -> bool {
        cost.is_some_and(|cost| cost >= self.from)
    }
}
