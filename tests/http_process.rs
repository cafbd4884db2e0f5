//! Tests of the client that change what a whole process sees, and so have one of their own.

use http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{ClientBuilder, Middleware, Next};

#[path = "http/builder.rs"]
mod builder;
#[allow(dead_code)]
#[path = "http/server.rs"]
mod server;

use builder::builder;
#[allow(dead_code)]
#[path = "http/shop.rs"]
mod shop;

#[tokio::test(flavor = "multi_thread")]
async fn a_redirect_counts_even_if_a_later_middleware_sends_from_another_thread() {
    struct OnAnotherThread;
    #[async_trait::async_trait]
    impl Middleware for OnAnotherThread {
        async fn handle(
            &self,
            request: Request,
            extensions: &mut Extensions,
            next: Next<'_>,
        ) -> reqwest_middleware::Result<Response> {
            let runtime = tokio::runtime::Handle::current();
            let send = || runtime.block_on(next.run(request, extensions));
            std::thread::scope(|scope| scope.spawn(send).join().unwrap())
        }
    }
    let client = ClientBuilder::from_client(retry_runtime::http::client(server::client()).unwrap())
        .with(OnAnotherThread)
        .build();
    let shop = shop::Shop::start().await;
    assert_eq!(client.post(shop.url("redirect/429")).send().await.unwrap().status(), 429);
    assert_eq!(shop.charges(), 1);
}

#[tokio::test]
async fn the_number_of_names_is_bounded() {
    let client = retry_runtime::http::client(server::client()).unwrap();
    let mut names = std::collections::BTreeSet::new();
    for n in 0..300 {
        // No request leaves, as the scheme is refused first.
        let (_, records) =
            retry_runtime::observe(client.get(format!("ftp://host{n}.invalid")).send()).await;
        names.insert(records[0].function().to_owned());
    }
    assert!(names.len() <= 101 && names.contains("GET other"));
}
