//! No input makes the attribute panic, and a function is never lost.

use proc_macro2::{Group, TokenStream, TokenTree};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

const OPTIONS: [&str; 4] = [
    r#"effect = "pure", transient = 3, repairable = N, max_attempts = 2, base_delay = "1s", factor = 1.5,
       max_delay = MAX, jitter = "none", report = "first", nested = "retry", name = "n", crate = a::b"#,
    r#"effect = "effectful", key = order.0.id, lend(self, conn), on_retry = |error, _| self.log(error)"#,
    r#"effect = "at_most_once", timeout = "1m 30s", deadline = "1h", cancel = token, upstream = self.up"#,
    r#"effect = "effectful", transient = 0, policy = &P, classify = a::b, retry_for = "1s""#,
];

const ITEMS: [&str; 6] = [
    r#"#[inline] #[retry(factor = 2)] pub(crate) async fn f<'a, T>(mut self, order: Order, conn: &'a mut T) -> R<&'a str>
       where T: Send { #![allow(unused)] fn g() {} format!("{order:>0width$} {{", feedback!(), attempt!(), self.0.1) }"#,
    r"fn f(self: Pin<&mut Self>, (a, Job { mut b, .. }): P, #[cfg(x)] idempotency_key: &K) -> R<impl A> { use a::{self}; commit!(); self }",
    r"fn f(&mut self, __arg1: P) -> Pin<Box<dyn Future<Output = R> + Send>> {
          Box::pin(async move { let mut __self = self; let (a, b) = { __arg1 }; let __ret: R = { a }; __ret }) }",
    r"async fn f(key: Option<&IdempotencyKey>) -> R { if false { let __tracing_attr_fake_return = 0; } { { key } } }",
    r"fn f(r#type: Option<&mut T>) -> impl Future<Output = R> { async { r#type } }",
    r"unsafe impl<T> A for B<T> { const fn f(); }",
];

const STRAYS: &str = r##"0 -1 4294967296 1e999 1.0f32 5s 0x 'é' b"x" c"x" r"{" "" "{$}" "{é:é$}" "\u{0}" "99999999999999999999y"
    "a::" "(" r#fn _ é 'a # ! $ ; , = . : < > & | () [] {} fn use self mut let async move pin __ret lend"##;

#[derive(Clone, Debug)]
enum Edit {
    Remove,
    Insert(&'static str),
    Replace(&'static str),
    Truncate,
}

/// Applies `edit` to the token that `countdown` reaches, at any depth.
fn apply(tokens: TokenStream, countdown: &mut usize, edit: &Edit) -> TokenStream {
    let stray = |text: &str| text.parse::<TokenStream>().unwrap_or_default();
    let mut edited = TokenStream::new();
    for token in tokens {
        *countdown = countdown.wrapping_sub(1);
        match (*countdown == 0, edit, token) {
            (false, _, TokenTree::Group(group)) => {
                edited.extend([Group::new(
                    group.delimiter(),
                    apply(group.stream(), countdown, edit),
                )]);
            }
            (false, _, token) => edited.extend([token]),
            (true, Edit::Remove, _) => {}
            (true, Edit::Insert(text), token) => edited.extend([stray(text), token.into()]),
            (true, Edit::Replace(text), _) => edited.extend(stray(text)),
            (true, Edit::Truncate, _) => break,
        }
    }
    edited
}

fn soup(sources: &'static [&'static str]) -> impl Strategy<Value = TokenStream> {
    let strays =
        || select(STRAYS.split_whitespace().chain([r#""584542046090y 999y""#]).collect::<Vec<_>>());
    let edit = prop_oneof![
        Just(Edit::Remove),
        Just(Edit::Truncate),
        strays().prop_map(Edit::Insert),
        strays().prop_map(Edit::Replace)
    ];
    (select(sources), vec((any::<Index>(), edit), 0..4)).prop_map(|(source, edits)| {
        edits.iter().fold(source.parse().unwrap(), |tokens, (at, edit)| {
            apply(tokens, &mut at.index(source.len() / 2), edit)
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_input_expands(options in soup(&OPTIONS), item in soup(&ITEMS)) {
        let has_function = |tokens: &TokenStream| tokens.to_string().contains("fn f");
        prop_assert!(has_function(&super::retry(options, item.clone())) || !has_function(&item));
    }
}
