//! Guesses from its spelling whether an error type is another crate's. Only an error's wording depends on it.

use syn::{GenericArgument, Path, PathArguments, Type};

/// As in `Result<T, sqlx::Error>` or `sqlx::Result<T>`.
pub fn has_foreign_error(output: &Type) -> bool {
    let Some(result) = path_of(output) else { return false };
    let error = match result.segments.last().map(|last| &last.arguments) {
        Some(PathArguments::AngleBracketed(generics)) => generics.args.iter().nth(1),
        _ => None,
    };
    match error {
        Some(GenericArgument::Type(error)) => path_of(error).is_some_and(is_foreign),
        _ => is_foreign(result),
    }
}

fn path_of(ty: &Type) -> Option<&Path> {
    match ty {
        Type::Group(group) => path_of(&group.elem),
        Type::Path(path) => Some(&path.path),
        _ => None,
    }
}

fn is_foreign(path: &Path) -> bool {
    let first = path.segments.first().map(|first| first.ident.to_string()).unwrap_or_default();
    path.segments.len() > 1
        && first.starts_with(char::is_lowercase)
        && !["crate", "self", "super", "error", "errors"].contains(&&*first)
}
