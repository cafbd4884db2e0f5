//! One variant, or a whole struct, with its marks resolved against its fields.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Data, DeriveInput, Error, Fields, Ident, Member, Type, ext::IdentExt};

use super::marks::{Decider, Marks, is_classify};

pub(super) struct Case<'a> {
    /// `Self` or `Self::Variant`.
    pub path: TokenStream,
    pub name: String,
    pub marks: Marks,
    /// The wrapped error, or the field that a `with` function may read.
    pub subject: Option<Field<'a>>,
    pub hint: Option<Field<'a>>,
}

#[derive(Clone)]
pub(super) struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
    attributes: &'a [Attribute],
}

pub(super) fn cases<'a>(
    input: &'a DeriveInput,
    of_type: &Marks,
    mistakes: &mut Vec<Error>,
) -> Vec<Case<'a>> {
    match &input.data {
        Data::Struct(data) => {
            let shape =
                Shape { name: &input.ident, attributes: &input.attrs, fields: &data.fields };
            vec![shape.case(quote!(Self), of_type.clone(), mistakes)]
        }
        Data::Enum(data) => (data.variants.iter())
            .map(|variant| {
                let marks = Marks::read(&variant.attrs, mistakes);
                if let Some(runtime) = &marks.runtime {
                    let message = "`crate` is for the whole type; move it above the `enum`";
                    mistakes.push(Error::new_spanned(runtime, message));
                }
                let name = &variant.ident;
                let shape = Shape { name, attributes: &variant.attrs, fields: &variant.fields };
                shape.case(quote!(Self::#name), marks.or(of_type), mistakes)
            })
            .collect(),
        Data::Union(data) => {
            let message = "`Classify` can be derived for an enum or a struct, not for a union";
            mistakes.push(Error::new_spanned(data.union_token, message));
            Vec::new()
        }
    }
}

struct Shape<'a> {
    name: &'a Ident,
    attributes: &'a [Attribute],
    fields: &'a Fields,
}

impl<'a> Shape<'a> {
    fn case(&self, path: TokenStream, marks: Marks, mistakes: &mut Vec<Error>) -> Case<'a> {
        let name = self.name.unraw().to_string();
        for misplaced in self.fields().flat_map(|field| field.attributes).filter(|a| is_classify(a))
        {
            let message = format!("`#[classify]` does not go on a field; move it above `{name}`");
            mistakes.push(Error::new_spanned(misplaced, message));
        }
        let subject = match marks.decider {
            None => self.wrapped(),
            Some(Decider::Function(_)) => self.wrapped().or_else(|| self.only_field()),
            Some(Decider::Class(_)) => None,
        };
        if let (Some(member), None, None) = (&marks.retry_after, &marks.decider, &subject) {
            let message = format!(
                "`{name}` has no class and is never retried; add `transient` or `throttled`"
            );
            mistakes.push(Error::new_spanned(member, message));
        }
        let hint = (marks.retry_after.as_ref())
            .and_then(|member| self.hint(member).map_err(|mistake| mistakes.push(mistake)).ok());
        Case { path, name, marks, subject, hint }
    }

    fn fields(&self) -> impl Iterator<Item = Field<'a>> {
        (self.fields.members().zip(self.fields)).map(|(member, field)| Field {
            member,
            ty: &field.ty,
            attributes: &field.attrs,
        })
    }

    fn only_field(&self) -> Option<Field<'a>> {
        self.fields().next().filter(|_| self.fields.len() == 1)
    }

    /// The field that thiserror takes for the cause.
    fn wrapped(&self) -> Option<Field<'a>> {
        let is_cause = |a: &Attribute| a.path().is_ident("from") || a.path().is_ident("source");
        let transparent = self.attributes.iter().any(|attribute| {
            attribute.path().is_ident("error")
                && attribute.parse_args::<Ident>().is_ok_and(|word| word == "transparent")
        });
        (self.only_field().filter(|_| transparent))
            .or_else(|| self.fields().find(|field| field.attributes.iter().any(is_cause)))
            .or_else(|| {
                self.fields()
                    .find(|field| matches!(&field.member, Member::Named(n) if n == "source"))
            })
    }

    fn hint(&self, member: &Member) -> Result<Field<'a>, Error> {
        self.fields().find(|field| field.member == *member).ok_or_else(|| {
            let quoted = |member: &Member| format!("`{}`", member.to_token_stream());
            let fields: Vec<_> = self.fields().map(|field| quoted(&field.member)).collect();
            let advice = if fields.is_empty() {
                "add one that holds the wait as a `Duration`".to_owned()
            } else {
                format!("it has {}", fields.join(", "))
            };
            let message = format!("`{}` has no field {}; {advice}", self.name, quoted(member));
            Error::new_spanned(member, message)
        })
    }
}
