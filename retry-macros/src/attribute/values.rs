//! Reads the value of one option.

use std::time::Duration;

use quote::ToTokens;
use syn::{Error, Expr, ExprLit, Lit, Path, Result, UnOp};

use crate::spelling::nearest;

/// A value that the macro can read, or a constant that only the compiler can.
pub enum Value<T> {
    Literal(T),
    Constant(Box<Expr>),
}

impl<T: Copy> Value<T> {
    pub const fn literal(&self) -> Option<T> {
        match self {
            Self::Literal(literal) => Some(*literal),
            Self::Constant(_) => None,
        }
    }
}

/// `expr` without the invisible group that `macro_rules!` puts around it.
pub fn ungrouped(mut expr: &Expr) -> &Expr {
    while let Expr::Group(group) = expr {
        expr = &group.expr;
    }
    expr
}

/// Whether `expr` calls anything. A call may read a `Cell` or a clock, and differ next time.
pub fn is_computed(expr: &impl ToTokens) -> bool {
    expr.to_token_stream().to_string().contains('(')
}

/// A borrow of `state.lock().unwrap().id` keeps the guard, which the body may need.
pub fn is_part_of_a_temporary(expr: &impl ToTokens) -> bool {
    let is_call = |expr: Expr| matches!(ungrouped(&expr), Expr::Call(_) | Expr::MethodCall(_));
    is_computed(expr) && !syn::parse2(expr.to_token_stream()).is_ok_and(is_call)
}

/// The literal in `expr`, and whether it has a minus sign.
fn literal(expr: &Expr) -> Option<(&Lit, bool)> {
    match ungrouped(expr) {
        Expr::Lit(ExprLit { lit, .. }) => Some((lit, false)),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            literal(&unary.expr).map(|(lit, _)| (lit, true))
        }
        _ => None,
    }
}

/// Reads a literal with `read`, and leaves anything else to the compiler.
fn literal_or_constant<T>(
    expr: &Expr,
    read: impl FnOnce(&Lit, bool) -> std::result::Result<T, String>,
) -> Result<Value<T>> {
    match literal(expr) {
        Some((lit, negative)) => read(lit, negative)
            .map(Value::Literal)
            .map_err(|message| Error::new_spanned(expr, message)),
        None => Ok(Value::Constant(Box::new(expr.clone()))),
    }
}

pub fn count(name: &str, expr: &Expr) -> Result<Value<u32>> {
    literal_or_constant(expr, |lit, negative| {
        let count = match lit {
            Lit::Int(int) if !negative => int.base10_parse().ok(),
            _ => None,
        };
        match count {
            Some(0) if name == "max_attempts" => {
                Err("`max_attempts` counts the first attempt too, so 0 would never run the function; for no retries, write `transient = 0`".into())
            }
            Some(count) => Ok(count),
            None => Err(format!("`{name}` is a count from 0 to {}, without quotes, such as `{name} = 3`", u32::MAX)),
        }
    })
}

pub fn factor(expr: &Expr) -> Result<Value<f64>> {
    literal_or_constant(expr, |lit, negative| {
        let factor: Option<f64> = match lit {
            Lit::Int(int) => int.base10_parse().ok(),
            Lit::Float(float) => float.base10_parse().ok(),
            _ => None,
        };
        factor
            .filter(|factor| !negative && factor.is_finite() && *factor >= 1.0)
            .ok_or_else(|| "`factor` multiplies each wait, so it is a number of at least 1, such as `factor = 2`".into())
    })
}

pub fn duration(name: &str, expr: &Expr) -> Result<Value<Duration>> {
    literal_or_constant(expr, |lit, negative| match lit {
        Lit::Str(text) => match parse_duration(&text.value()) {
            Some(Duration::ZERO) if matches!(name, "timeout" | "deadline") => Err(format!(
                "no attempt could finish with a `{name}` of zero; for no limit, leave the option out"
            )),
            Some(duration) => Ok(duration),
            None => Err(format!(
                r#"{:?} is not a duration; write a number and a unit, such as "250ms" or "1m 30s""#,
                text.value()
            )),
        },
        _ if !negative && parse_duration(&lit.to_token_stream().to_string()).is_some() => {
            Err(format!(r#"a duration goes in quotes: `{name} = "{}"`"#, lit.to_token_stream()))
        }
        _ => Err(format!(
            r#"`{name}` needs a unit; write it as a string, such as `{name} = "250ms"` or `{name} = "5s"`"#
        )),
    })
}

/// `None` for "auto".
pub fn hedge(expr: &Expr) -> Result<Option<Value<Duration>>> {
    let is_auto = |text: &str| text.trim().eq_ignore_ascii_case("auto");
    let mistake = || {
        Error::new_spanned(
            expr,
            r#"`hedge` is "auto" or a duration, in quotes, such as `hedge = "2s"`"#,
        )
    };
    match (literal(expr), ungrouped(expr)) {
        (Some((Lit::Str(text), _)), _) if is_auto(&text.value()) => Ok(None),
        (None, Expr::Path(word)) if word.path.is_ident("auto") => Err(mistake()),
        _ => duration("hedge", expr).map(Some).map_err(|_| mistake()),
    }
}

fn parse_duration(text: &str) -> Option<Duration> {
    // In lower case, or `1M` would be a month. humantime panics just past `Duration::MAX`.
    std::panic::catch_unwind(|| humantime::parse_duration(&text.trim().to_lowercase()).ok()).ok()?
}

pub fn text(name: &str, expr: &Expr) -> Result<Value<String>> {
    match literal(expr) {
        Some((Lit::Str(text), _)) if !text.value().trim().is_empty() => {
            Ok(Value::Literal(text.value()))
        }
        Some(_) => Err(Error::new_spanned(
            expr,
            format!(
                r#"`{name}` is a string that is not blank, such as `{name} = "billing::charge"`"#
            ),
        )),
        None => Ok(Value::Constant(Box::new(expr.clone()))),
    }
}

/// A path, bare or in quotes as serde's attributes have it.
pub fn path(name: &str, expr: &Expr) -> Result<Path> {
    let path = match ungrouped(expr) {
        Expr::Path(path) => Some(path.path.clone()),
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => text.parse().ok(),
        _ => None,
    };
    path.ok_or_else(|| {
        Error::new_spanned(expr, format!("`{name}` is a path, such as `{name} = my_runtime`"))
    })
}

/// Code that runs at each call.
pub fn code(name: &str, expr: &Expr) -> Result<Expr> {
    match literal(expr) {
        Some(_) if name == "key" => Err(Error::new_spanned(
            expr,
            "`key` names an argument or a field of one, without quotes, such as `key = order.id`; a fixed key would make every call a repeat of the first",
        )),
        Some(_) => Err(Error::new_spanned(
            expr,
            format!("`{name}` takes a name or an expression, not a literal; remove any quotes"),
        )),
        None => Ok(expr.clone()),
    }
}

/// One of a few quoted words. `guesses` are other words that people write for them. With a mistake
/// comes the word that was probably meant.
pub fn word<T: Copy>(
    name: &str,
    expr: &Expr,
    words: &[(&'static str, T)],
    guesses: &[(&'static str, &'static str)],
) -> (Option<T>, Result<()>) {
    let meaning = |written: &str| {
        words.iter().find(|(word, _)| *word == written).map(|(_, meaning)| *meaning)
    };
    let (written, quoted) = match ungrouped(expr) {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => (text.value(), true),
        Expr::Path(path) => (
            path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default(),
            false,
        ),
        other => (other.to_token_stream().to_string(), false),
    };
    if quoted && meaning(&written).is_some() {
        return (meaning(&written), Ok(()));
    }
    let meant = nearest(
        written.trim(),
        words.iter().map(|(word, _)| (*word, *word)).chain(guesses.iter().copied()),
    );
    let message = match meant {
        Some(word) if word == written => {
            format!(r#"the value goes in quotes: `{name} = "{word}"`"#)
        }
        Some(word) => format!(
            r#"`{}` is not a value of `{name}`; did you mean `{name} = "{word}"`?"#,
            written.escape_debug()
        ),
        None => {
            let words: Vec<_> = words.iter().map(|(word, _)| format!("{word:?}")).collect();
            format!("`{name}` is one of {}", words.join(", "))
        }
    };
    (meant.and_then(meaning), Err(Error::new_spanned(expr, message)))
}

/// Any expression that could be a number.
pub fn number(expr: &Expr) -> Result<Expr> {
    match literal(expr) {
        Some((Lit::Int(_) | Lit::Float(_), false)) => Ok(expr.clone()),
        Some(_) => Err(Error::new_spanned(
            expr,
            "`cost` is a number that is not negative, or an expression, without quotes",
        )),
        None => Ok(expr.clone()),
    }
}
