//! The verdicts of `io::Error`.

use std::io::{self, ErrorKind};

use super::{chain::by_source, link::Link, registry::KnownType};
use crate::model::{Classify, Interrupted, Verdict};

inventory::submit!(KnownType { verdict: by_kind, ..KnownType::of::<io::Error>() });

/// The kind decides. If it says nothing, as `Other` does, the error inside decides.
#[diagnostic::do_not_recommend]
impl Classify for io::Error {
    crate::model::has_source!();

    fn classify(&self) -> Verdict {
        by_source(self)
    }
}

fn by_kind(link: Link) -> Option<Verdict> {
    let error = link.find::<io::Error>()?;
    // Our own conversion chose this kind, and what it holds is more exact.
    if error.get_ref().is_some_and(|inner| inner.is::<Interrupted>()) {
        return None;
    }
    let transient = |tag| Verdict::transient().with_tag(tag);
    let deterministic = |tag| Verdict::deterministic().with_tag(tag);
    Some(match error.kind() {
        // An open socket reports this too, after an ICMP error.
        ErrorKind::ConnectionRefused => transient("io_connection_refused"),
        ErrorKind::ConnectionReset => transient("io_connection_reset"),
        ErrorKind::ConnectionAborted => transient("io_connection_aborted"),
        ErrorKind::BrokenPipe => transient("io_broken_pipe"),
        ErrorKind::TimedOut => transient("io_timed_out"),
        // How Unix reports a blocking socket's read or write timeout.
        ErrorKind::WouldBlock => transient("io_would_block"),
        ErrorKind::UnexpectedEof => transient("io_unexpected_eof"),
        ErrorKind::HostUnreachable => transient("io_host_unreachable"),
        ErrorKind::NetworkUnreachable => transient("io_network_unreachable"),
        ErrorKind::NetworkDown => transient("io_network_down"),
        ErrorKind::Interrupted => transient("io_interrupted"),
        ErrorKind::ResourceBusy => transient("io_resource_busy"),
        ErrorKind::NotFound => deterministic("io_not_found"),
        ErrorKind::PermissionDenied => deterministic("io_permission_denied"),
        ErrorKind::InvalidInput => deterministic("io_invalid_input"),
        ErrorKind::InvalidData => deterministic("io_invalid_data"),
        ErrorKind::Unsupported => deterministic("io_unsupported"),
        ErrorKind::StorageFull => deterministic("io_storage_full"),
        ErrorKind::QuotaExceeded => deterministic("io_quota_exceeded"),
        _ => return None,
    })
}
