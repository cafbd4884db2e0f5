//! What the spelling of a return type says.

use quote::quote;
use syn::{GenericArgument, Path, PathArguments, Type, TypeParamBound};

/// `impl Trait` cannot stand in an expression, so this leaves `_` for inference to fill. Says whether it did.
pub fn erase_impl_trait(ty: &mut Type) -> bool {
    let inner: Vec<_> = match ty {
        Type::ImplTrait(_) => {
            *ty = Type::Verbatim(quote!(_));
            return true;
        }
        Type::Array(it) => vec![&mut *it.elem],
        Type::Group(it) => vec![&mut *it.elem],
        Type::Paren(it) => vec![&mut *it.elem],
        Type::Ptr(it) => vec![&mut *it.elem],
        Type::Reference(it) => vec![&mut *it.elem],
        Type::Slice(it) => vec![&mut *it.elem],
        Type::Tuple(it) => it.elems.iter_mut().collect(),
        Type::Path(it) => types_in(&mut it.path),
        Type::TraitObject(it) => (it.bounds.iter_mut())
            .flat_map(|bound| {
                if let TypeParamBound::Trait(it) = bound { types_in(&mut it.path) } else { vec![] }
            })
            .collect(),
        _ => vec![],
    };
    inner.into_iter().fold(false, |found, inner| erase_impl_trait(inner) | found)
}

fn types_in(path: &mut Path) -> Vec<&mut Type> {
    let mut types = Vec::new();
    for segment in &mut path.segments {
        let PathArguments::AngleBracketed(generics) = &mut segment.arguments else { continue };
        for argument in &mut generics.args {
            match argument {
                GenericArgument::Type(ty) => types.push(ty),
                GenericArgument::AssocType(it) => types.push(&mut it.ty),
                _ => {}
            }
        }
    }
    types
}

/// As in `Result<T, sqlx::Error>` or `sqlx::Result<T>`. It is a guess, and only an error's wording depends on it.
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
