//! Finds the user's own block inside what `#[async_trait]`, `#[instrument]` or a hand-written
//! `async move` has put around it. The loop goes there, so the wrappers run once for each call.

use proc_macro2::{Delimiter, Group, TokenTree};
use syn::{
    Block, Expr, GenericArgument, Ident, Pat, PathArguments, PathSegment, ReturnType, Signature,
    Stmt, Type, TypeParamBound, parse::Parser,
};

use super::body::{Body, is_group, is_punct, is_word};

/// `#[async_trait]` moves an argument's pattern into the body: `let pattern = source;`.
pub struct Rebinding {
    pub source: Ident,
    pub pattern: Pat,
}

/// What the returned future gives, if this is a plain `fn` that returns one.
pub fn future_output(signature: &Signature) -> Option<&Type> {
    match &signature.output {
        ReturnType::Type(_, returned) if signature.asyncness.is_none() => output_of(returned),
        _ => None,
    }
}

fn output_of(future: &Type) -> Option<&Type> {
    let bounds = match future {
        Type::Group(group) => return output_of(&group.elem),
        Type::ImplTrait(opaque) => &opaque.bounds,
        Type::TraitObject(object) => &object.bounds,
        Type::Path(path) => {
            let last = path.path.segments.last()?;
            return match &*last.ident.to_string() {
                "Pin" | "Box" => output_of(last_type_argument(last)?),
                "BoxFuture" | "LocalBoxFuture" => last_type_argument(last),
                _ => None,
            };
        }
        _ => return None,
    };
    bounds.iter().find_map(|bound| match bound {
        TypeParamBound::Trait(bound) => {
            last_type_argument(bound.path.segments.last().filter(|last| last.ident == "Future")?)
        }
        _ => None,
    })
}

pub fn last_type_argument(segment: &PathSegment) -> Option<&Type> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    match arguments.args.last()? {
        GenericArgument::Type(argument) => Some(argument),
        GenericArgument::AssocType(associated) => Some(&associated.ty),
        _ => None,
    }
}

/// Descends to the user's block. Fails if the function returns a future that it makes some other way.
pub fn enter(body: &mut Body, returns_future: bool) -> Option<Vec<Rebinding>> {
    if returns_future && let Some(before) = descend_to(body, async_trait_block) {
        return Some(rebindings(before));
    }
    // The compiler prints tokens far faster than a macro walks them.
    if body.attempt().to_string().contains(INSTRUMENT_MARK) {
        descend_to(body, instrumented_block);
        // The user's block stands alone in the braces that `#[instrument]` adds.
        while let [TokenTree::Group(only)] = &tokens_of(body.attempt())[..]
            && only.delimiter() == Delimiter::Brace
        {
            body.descend(tokens_of(body.attempt()), 0);
        }
    }
    (!returns_future || enter_async_block(body)).then(Vec::new)
}

const INSTRUMENT_MARK: &str = "__tracing_attr_fake_return";

fn tokens_of(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

/// Descends to the first group that `find` picks, at any depth, and returns the tokens before it.
fn descend_to(body: &mut Body, find: fn(&[TokenTree]) -> Option<usize>) -> Option<Vec<TokenTree>> {
    fn path(group: &Group, find: fn(&[TokenTree]) -> Option<usize>) -> Option<Vec<usize>> {
        let tokens = tokens_of(group);
        find(&tokens).map(|index| vec![index]).or_else(|| {
            tokens.iter().enumerate().find_map(|(index, token)| match token {
                TokenTree::Group(inner) => Some([vec![index], path(inner, find)?].concat()),
                _ => None,
            })
        })
    }
    let mut before = Vec::new();
    for index in path(body.attempt(), find)? {
        let tokens = tokens_of(body.attempt());
        before = tokens[..index].to_vec();
        body.descend(tokens, index);
    }
    Some(before)
}

/// `let __ret: Type = { .. };`
fn async_trait_block(tokens: &[TokenTree]) -> Option<usize> {
    let start = (0..tokens.len())
        .find(|&at| is_word(tokens.get(at), "let") && is_word(tokens.get(at + 1), "__ret"))?;
    let end = (start..tokens.len()).find(|&at| is_punct(tokens.get(at), ';'))?;
    is_group(tokens.get(end - 1), Delimiter::Brace).then_some(end - 1)
}

/// `if false { let __tracing_attr_fake_return .. } { .. }`
fn instrumented_block(tokens: &[TokenTree]) -> Option<usize> {
    let is_mark = |token: &TokenTree| matches!(token, TokenTree::Group(dead) if is_word(tokens_of(dead).get(1), INSTRUMENT_MARK));
    tokens.iter().position(is_mark).map(|mark| mark + 1)
}

/// `async move { .. }`, alone, in `Box::pin(..)`, or before `.boxed()`.
fn enter_async_block(body: &mut Body) -> bool {
    let mut tokens = tokens_of(body.attempt());
    if let [.., TokenTree::Ident(pin), TokenTree::Group(_)] = &tokens[..]
        && pin == "pin"
        && !tokens.iter().any(|token| is_punct(Some(token), ';'))
    {
        let last = tokens.len() - 1;
        body.descend(tokens, last);
        tokens = tokens_of(body.attempt());
    }
    let Some(first) = tokens.first().filter(|first| is_word(Some(first), "async")) else {
        return false;
    };
    // The loop keeps the arguments for later attempts, so the block must own them.
    if !is_word(tokens.get(1), "move") {
        tokens.insert(1, Ident::new("move", first.span()).into());
    }
    let found = is_group(tokens.get(2), Delimiter::Brace);
    body.descend(tokens, 2);
    found
}

fn rebindings(mut before: Vec<TokenTree>) -> Vec<Rebinding> {
    before.truncate(before.iter().rposition(|token| is_word(Some(token), "let")).unwrap_or(0));
    let statements = Block::parse_within.parse2(before.into_iter().collect()).unwrap_or_default();
    let rebinding = |statement| match statement {
        Stmt::Local(local) => {
            Some(Rebinding { source: source_of(&local.init?.expr)?, pattern: local.pat })
        }
        _ => None,
    };
    statements.into_iter().filter_map(rebinding).collect()
}

fn source_of(value: &Expr) -> Option<Ident> {
    match value {
        Expr::Path(path) => path.path.get_ident().cloned(),
        Expr::Block(block) => match block.block.stmts.last()? {
            Stmt::Expr(tail, None) => source_of(tail),
            _ => None,
        },
        _ => None,
    }
}
