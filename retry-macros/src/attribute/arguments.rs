//! The variables that a function's parameters bind.

use syn::{
    Attribute, FnArg, Ident, Pat, PatIdent, Receiver, ReceiverKind, Signature, Token, Type,
    ext::IdentExt,
};

use super::wrappers::{Rebinding, last_type_argument};

/// How a variable holds its value, as far as the spelling of its type tells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holding {
    Shared,
    Mut,
    /// `Option<&mut T>`
    OptionMut,
    /// `Pin<&mut T>`
    PinMut,
    Owned,
}

pub struct Argument {
    pub ident: Ident,
    /// The variable's name in the body, without `r#`.
    pub name: String,
    pub mutability: Option<Token![mut]>,
    pub holding: Holding,
    pub is_receiver: bool,
    /// `None` for a part of a pattern, and for `self`.
    pub ty: Option<Type>,
    /// `cfg` and `allow`, which code that rebinds the variable must repeat.
    pub attributes: Vec<Attribute>,
}

impl Argument {
    /// The name as the user wrote it.
    pub fn written(&self) -> &str {
        if self.is_receiver { "self" } else { &self.name }
    }

    /// `self` is a keyword, so no `let` can bind it again.
    pub fn is_keyword(&self) -> bool {
        self.name == "self"
    }

    /// Whether its type may be built of others, as `Vec<T>` is.
    pub fn is_compound(&self) -> bool {
        match &self.ty {
            Some(Type::Path(path)) => {
                path.path.segments.iter().any(|part| !part.arguments.is_none())
            }
            Some(Type::ImplTrait(_)) => false,
            _ => !self.is_receiver,
        }
    }

    pub fn is_mutable_borrow(&self) -> bool {
        matches!(self.holding, Holding::Mut | Holding::OptionMut | Holding::PinMut)
    }
}

pub fn of(signature: &Signature, rebindings: &[Rebinding]) -> Vec<Argument> {
    let rebound = |name: &Ident| {
        rebindings
            .iter()
            .find(|rebinding| rebinding.source == *name)
            .map(|rebinding| &rebinding.pattern)
    };
    let mut arguments = Vec::new();
    for input in &signature.inputs {
        match input {
            FnArg::Receiver(receiver) => {
                let ident = Ident::from(receiver.self_token);
                let (ident, mutability) = match rebound(&ident) {
                    Some(Pat::Ident(renamed)) => (renamed.ident.clone(), renamed.mutability),
                    _ => (ident, receiver.mutability),
                };
                let name = ident.to_string();
                arguments.push(Argument {
                    ident,
                    name,
                    mutability,
                    holding: receiver_holding(receiver),
                    is_receiver: true,
                    ty: None,
                    attributes: Vec::new(),
                });
            }
            FnArg::Typed(parameter) => {
                let pattern = match &*parameter.pat {
                    Pat::Ident(named) => rebound(&named.ident).unwrap_or(&parameter.pat),
                    pattern => pattern,
                };
                let ty = matches!(pattern, Pat::Ident(PatIdent { by_ref: None, subpat: None, .. }))
                    .then_some(&*parameter.ty);
                let is_repeated = |attribute: &&Attribute| {
                    attribute.path().is_ident("cfg") || attribute.path().is_ident("allow")
                };
                let is_variable = matches!((pattern, ty), (Pat::Ident(named), Some(ty)) if !may_be_unit(&named.ident, ty));
                let mut bindings = Bindings { found: Vec::new(), is_variable };
                bindings.read(pattern);
                arguments.extend(bindings.found.into_iter().map(|(ident, mutability)| Argument {
                    name: ident.unraw().to_string(),
                    ident,
                    mutability,
                    holding: ty.map_or(Holding::Owned, holding),
                    is_receiver: false,
                    ty: ty.cloned(),
                    attributes: parameter.attrs.iter().filter(is_repeated).cloned().collect(),
                }));
            }
        }
    }
    arguments
}

struct Bindings {
    found: Vec<(Ident, Option<Token![mut]>)>,
    /// The whole pattern is one variable, whatever its case.
    is_variable: bool,
}

impl Bindings {
    fn read(&mut self, pattern: &Pat) {
        let inner: Vec<&Pat> = match pattern {
            Pat::Ident(binding) => {
                self.add(binding);
                binding.subpat.iter().map(|(_, inner)| &**inner).collect()
            }
            Pat::Or(it) => it.cases.iter().collect(),
            Pat::Paren(it) => vec![&it.pat],
            Pat::Reference(it) => vec![&it.pat],
            Pat::Slice(it) => it.elems.iter().collect(),
            Pat::Struct(it) => it.fields.iter().map(|field| &*field.pat).collect(),
            Pat::Tuple(it) => it.elems.iter().collect(),
            Pat::TupleStruct(it) => it.elems.iter().collect(),
            _ => vec![],
        };
        inner.into_iter().for_each(|inner| self.read(inner));
    }

    fn add(&mut self, binding: &PatIdent) {
        // A capital marks a unit struct, which binds nothing.
        let binds = self.is_variable
            || binding.mutability.is_some()
            || !binding.ident.to_string().starts_with(char::is_uppercase);
        if binds && self.found.iter().all(|(known, _)| *known != binding.ident) {
            self.found.push((
                binding.ident.clone(),
                binding.mutability.filter(|_| binding.by_ref.is_none()),
            ));
        }
    }
}

/// `Marker: Marker` matches a unit struct, and `A: Matrix` binds a variable.
fn may_be_unit(pattern: &Ident, ty: &Type) -> bool {
    match ty {
        Type::Group(group) => may_be_unit(pattern, &group.elem),
        Type::Path(path) => path
            .path
            .segments
            .last()
            .is_some_and(|last| last.ident == *pattern || last.ident == "Self"),
        _ => false,
    }
}

pub fn receiver_holding(receiver: &Receiver) -> Holding {
    match &receiver.kind {
        ReceiverKind::Reference(_, _, Some(_)) => Holding::Mut,
        ReceiverKind::Reference(..) => Holding::Shared,
        ReceiverKind::Typed(_, ty) => holding(ty),
        _ => Holding::Owned,
    }
}

fn holding(ty: &Type) -> Holding {
    match ty {
        Type::Group(group) => holding(&group.elem),
        Type::Paren(paren) => holding(&paren.elem),
        Type::Reference(reference) if reference.mutability.is_some() => Holding::Mut,
        Type::Reference(_) => Holding::Shared,
        Type::Path(path) => match path.path.segments.last() {
            Some(last) if last_type_argument(last).map(holding) == Some(Holding::Mut) => {
                match &*last.ident.to_string() {
                    "Option" => Holding::OptionMut,
                    "Pin" => Holding::PinMut,
                    _ => Holding::Owned,
                }
            }
            _ => Holding::Owned,
        },
        _ => Holding::Owned,
    }
}
