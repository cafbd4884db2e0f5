//! A function's body: the block that one attempt runs, and whatever stands around it.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

pub struct Body {
    /// From the outside in: each group around the attempt, its tokens, and which of them leads on.
    around: Vec<(Group, Vec<TokenTree>, usize)>,
    attempt: Group,
    inner_attributes: TokenStream,
    /// Statements that run once, before the loop.
    prologue: TokenStream,
}

impl Body {
    pub fn new(block: Group) -> Self {
        let mut tokens: Vec<TokenTree> = block.stream().into_iter().collect();
        let is_inner_attribute =
            |tokens: &&[TokenTree]| is_punct(tokens.first(), '#') && is_punct(tokens.get(1), '!');
        let count = tokens.chunks_exact(3).take_while(is_inner_attribute).count();
        let inner_attributes = tokens.drain(..count * 3).collect();
        let attempt = if count == 0 { block } else { refill(&block, tokens.into_iter().collect()) };
        Self { around: Vec::new(), attempt, inner_attributes, prologue: TokenStream::new() }
    }

    pub const fn attempt(&self) -> &Group {
        &self.attempt
    }

    /// Makes the group at `index` among `tokens` the attempt. `tokens` replace the present attempt's.
    pub fn descend(&mut self, tokens: Vec<TokenTree>, index: usize) {
        if let Some(TokenTree::Group(inner)) = tokens.get(index) {
            let outer = std::mem::replace(&mut self.attempt, inner.clone());
            self.around.push((outer, tokens, index));
        }
    }

    pub fn rewrite(&mut self, prologue: TokenStream, attempt: TokenStream) {
        self.prologue = prologue;
        self.attempt = refill(&self.attempt, attempt);
    }

    /// The body, with `statements` in the attempt's place. It keeps the user's own braces, so that
    /// lints such as `dead_code` still see the user's function.
    pub fn with(self, statements: TokenStream) -> Group {
        let mut group = refill(&self.attempt, [self.prologue, statements].into_iter().collect());
        for (outer, mut tokens, index) in self.around.into_iter().rev() {
            tokens[index] = group.into();
            group = refill(&outer, tokens.into_iter().collect());
        }
        let mut stream = self.inner_attributes;
        stream.extend(group.stream());
        refill(&group, stream)
    }
}

/// A group like `model`, holding `stream`.
pub fn refill(model: &Group, stream: TokenStream) -> Group {
    let mut group = Group::new(model.delimiter(), stream);
    group.set_span(model.span());
    group
}

/// How many of `tokens` belong to a nested `fn` or `use` at their start. It sees no argument of ours.
pub fn nested_item(tokens: &[TokenTree]) -> Option<usize> {
    let [TokenTree::Ident(keyword), TokenTree::Ident(_), ..] = tokens else { return None };
    let is_function = keyword == "fn";
    let is_end = |token| {
        is_punct(Some(token), ';') || is_function && is_group(Some(token), Delimiter::Brace)
    };
    (is_function || keyword == "use").then(|| Some(tokens.iter().position(is_end)? + 1))?
}

pub fn is_punct(token: Option<&TokenTree>, expected: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == expected)
}

pub fn is_word(token: Option<&TokenTree>, expected: &str) -> bool {
    matches!(token, Some(TokenTree::Ident(word)) if word == expected)
}

pub fn is_group(token: Option<&TokenTree>, expected: Delimiter) -> bool {
    matches!(token, Some(TokenTree::Group(group)) if group.delimiter() == expected)
}
