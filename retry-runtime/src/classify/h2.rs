//! What an HTTP/2 error proves, for reqwest and tonic.

/// REFUSED_STREAM, or a stream above a GOAWAY's last id: h2 gives that error to no other stream.
pub(super) fn refused_stream(error: &::h2::Error) -> bool {
    error.is_remote()
        && (error.is_go_away() || error.reason() == Some(::h2::Reason::REFUSED_STREAM))
}
