//! `self`, however it is held.

use std::{pin::Pin, rc::Rc, sync::Arc};

use crate::support::*;

impl Value {
    #[retry(effect = "pure")]
    async fn by_value(self, script: &Script) -> Reply {
        self.send(script)
    }

    #[retry(effect = "pure")]
    async fn changed(mut self, script: &Script) -> Reply {
        self.0.name.push('!');
        self.send(script)
    }

    #[retry(effect = "pure")]
    #[allow(clippy::boxed_local)]
    async fn boxed(self: Box<Self>, script: &Script) -> Reply {
        self.send(script)
    }

    #[retry(transient = 0, effect = "pure")]
    async fn once(self, script: &Script) -> Reply {
        self.send(script)
    }

    #[retry(lend(count), effect = "pure")]
    async fn beside_a_lent_argument(self, script: &Script, count: &mut u8) -> Reply {
        *count += 1;
        self.send(script)
    }
}

#[tokio::test(start_paused = true)]
async fn self_by_value_is_cloned_for_each_attempt() {
    const TWICE: &str = "send v', drop v', send v', drop v', drop v";
    let (log, mut count) = (Log::default(), 0);
    log.value("v").by_value(&Script::transient(1)).await.unwrap();
    assert_eq!(log.take(), TWICE);
    Box::new(log.value("v")).boxed(&Script::transient(1)).await.unwrap();
    assert_eq!(log.take(), TWICE);
    log.value("v").beside_a_lent_argument(&Script::transient(1), &mut count).await.unwrap();
    assert_eq!((log.take().as_str(), count), (TWICE, 2));
    log.value("v").changed(&Script::transient(1)).await.unwrap();
    assert_eq!(log.take(), "send v'!, drop v'!, send v'!, drop v'!, drop v");
    log.value("v").once(&flaky()).await.unwrap_err();
    assert_eq!(log.take(), "send v, drop v");
}

impl Permit {
    #[retry(effect = "pure")]
    async fn unnamed(self, script: &Script, log: &Log) -> Reply {
        log.note("attempt");
        script.call()
    }

    #[retry(lend(self), effect = "pure")]
    async fn lent(mut self, script: &Script) -> Reply {
        self.name.push('!');
        script.call()
    }

    #[retry(effect = "pure")]
    async fn in_arc(self: Arc<Self>, script: &Script) -> Reply {
        let name = tokio::spawn(async move { self.name.clone() }).await.unwrap();
        script.send(name)
    }

    #[retry(effect = "pure")]
    async fn in_rc(self: Rc<Self>, script: &Script) -> Reply {
        script.send(&self.name)
    }

    #[retry(effect = "pure")]
    async fn get(&self, script: &Script) -> R<&[u8]> {
        script.call()?;
        Ok(self.name.as_bytes())
    }

    #[retry(lend(self), effect = "pure")]
    async fn next(&mut self, script: &Script) -> Reply {
        self.name.push('+');
        script.send(&self.name)
    }

    #[retry(lend(self), on_retry = |_, _| self.name.push('r'), effect = "pure")]
    async fn given_away(&mut self, script: &Script) -> Reply {
        let this = self;
        this.name.push('g');
        script.call()
    }

    #[retry(lend(self), effect = "pure")]
    async fn moved(&mut self, script: &Script) -> Reply {
        async move { self.name.push('m') }.await;
        script.call()
    }

    #[retry(lend(self), on_retry = |_, _| log.note(format!("{self:?}")), effect = "pure")]
    async fn shown_by_a_hook(&mut self, script: &Script, log: &Log) -> Reply {
        Self::next(self, &Script::transient(0)).await?;
        script.call()
    }

    #[retry(lend(self), effect = "pure")]
    async fn quoted(&mut self, script: &Script) -> Reply {
        Self::next(self, &Script::transient(0)).await?;
        script.send(stringify!(self.name))
    }

    #[retry(lend(self), effect = "pure")]
    async fn peek(&mut self, script: &Script) -> R<&str> {
        script.call()?;
        Ok(&self.name)
    }

    #[retry(lend(self), effect = "pure")]
    async fn pinned(self: Pin<&mut Self>, script: &Script) -> Reply {
        struct Inner;
        impl Inner {
            fn mark(self) -> char {
                let Self = self;
                'p'
            }
        }
        let this = self.get_mut();
        this.name.push(Inner.mark());
        script.call()
    }

    #[retry(lend(self), effect = "pure")]
    async fn pinned_mut(mut self: Pin<&mut Self>, script: &Script) -> Reply {
        self.name.push('m');
        self.as_mut().get_mut().name.push('n');
        script.call()
    }

    #[retry(lend(self), effect = "pure")]
    async fn pinned_and_shown(self: Pin<&mut Self>, script: &Script) -> Reply {
        script.send(format!("{self:?}{}", self.name))
    }
}

#[tokio::test(start_paused = true)]
async fn a_self_that_is_not_clone_drops_once_at_the_end() {
    let log = Log::default();
    log.permit("p").unnamed(&Script::transient(1), &log).await.unwrap();
    assert_eq!(log.take(), "attempt, attempt, drop p");
    assert_eq!(log.permit("p").lent(&flaky()).await, Ok(3));
    assert_eq!(log.take(), "drop p!!!");
    assert_eq!(Arc::new(log.permit("arc")).in_arc(&flaky()).await, Ok(3));
    assert_eq!(Rc::new(log.permit("rc")).in_rc(&flaky()).await, Ok(3));
    assert_eq!(log.take(), "drop arc, drop rc");
}

#[tokio::test(start_paused = true)]
async fn a_borrowed_self() {
    let mut permit = Log::default().permit("p");
    assert_eq!(permit.get(&flaky()).await, Ok(&b"p"[..]));
    assert_eq!(permit.next(&flaky()).await, Ok(3));
    assert_eq!(permit.peek(&flaky()).await, Ok("p+++"));
    assert_eq!(Pin::new(&mut permit).pinned(&flaky()).await, Ok(3));
    assert_eq!(Pin::new(&mut permit).pinned_mut(&flaky()).await, Ok(3));
    assert_eq!(Pin::new(&mut permit).pinned_and_shown(&flaky()).await, Ok(3));
    assert_eq!(permit.name, "p+++pppmnmnmn");
}

#[tokio::test(start_paused = true)]
async fn each_attempt_may_use_up_its_borrow_of_self() {
    let (mut permit, script) = (Log::default().permit(""), flaky());
    permit.given_away(&flaky()).await.unwrap();
    permit.moved(&flaky()).await.unwrap();
    permit.quoted(&script).await.unwrap();
    assert_eq!(permit.name, "grgrgmmm+++");
    assert_eq!(script.requests(), ["self.name"; 3]);
    let log = Log::default();
    permit.shown_by_a_hook(&Script::transient(1), &log).await.unwrap();
    assert!(log.take().contains("grgrgmmm++++"));
}

#[tokio::test(start_paused = true)]
async fn self_in_patterns_macros_and_unsized_types() {
    enum State {
        Idle,
        Busy { jobs: u8 },
    }
    impl State {
        #[retry(lend(self), effect = "pure")]
        async fn step(&mut self, script: &Script) -> Reply {
            match self {
                Self::Idle => *self = Self::Busy { jobs: 1 },
                Self::Busy { jobs } => *jobs += 1,
            }
            tokio::select! { () = async { assert!(matches!(self, Self::Busy { .. })) } => {} }
            script.call()
        }
    }
    trait Named: Sync {
        fn name(&self) -> &str;
    }
    impl Named for String {
        fn name(&self) -> &str {
            self
        }
    }
    impl dyn Named {
        #[retry(effect = "pure")]
        async fn announce(&self, script: &Script) -> Reply {
            script.send(self.name())
        }
    }
    let mut state = State::Idle;
    state.step(&flaky()).await.unwrap();
    assert!(matches!(state, State::Busy { jobs: 3 }));
    assert_eq!((&String::new() as &dyn Named).announce(&flaky()).await, Ok(3));
}
