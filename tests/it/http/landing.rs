//! The landing page and its form, over plain HTTP.

use std::process::Command;

use crate::support::{
    between,
    qr::scan_svg,
    server::{ROOT, SendRequest, Server},
};

#[tokio::test]
async fn the_form_leads_to_the_short_url_and_its_qr_code() {
    let server = Server::start(&[]);
    let form = [("url", "example.com/\"><b>"), ("code", "café "), ("expires_in", "")];
    let reply = server.post(ROOT, "/").form(&form).reply().await.expect(303);
    let page = server.get(ROOT, reply.header("Location")).reply().await.expect(200);

    assert!(page.text.contains("https://sho.example/caf%C3%A9") && !page.text.contains("\"><b>"));
    assert_eq!(scan_svg(between(&page.text, "class=\"qr\"", "</div>")), "https://sho.example/caf%C3%A9?qr");
    assert!(page.header("Content-Security-Policy").starts_with("default-src 'none'"));
    assert_eq!(page.header("Set-Cookie"), "");
}

#[tokio::test]
async fn an_error_marks_its_field_and_the_form_keeps_all_three_values_escaped() {
    let server = Server::start(&[]);
    server.shorten_with_code("taken", "https://example.com/").await;
    for (field, typed) in [
        ("url", "\"><i id=typed>"),
        ("code", "\"><i id=typed>"),
        ("code", "taken"),
        ("expires_in", "\"><i id=typed>"),
    ] {
        let form = [("url", "example.com/kept"), ("code", "kept-code"), ("expires_in", "77")]
            .map(|(name, value)| (name, if name == field { typed } else { value }));
        let page = server.post(ROOT, "/").form(&form).reply().await.expect(422).text;

        assert!(
            page.contains(&format!("id=\"{field}-problem\"")) && page.matches("aria-invalid").count() == 1,
            "{page}"
        );
        for (_, value) in form {
            let escaped = value.replace('"', "&#34;").replace('<', "&#60;").replace('>', "&#62;");
            assert!(page.contains(&format!("value=\"{escaped}\"")), "{value} was not kept");
        }
        assert!(!page.contains("<i id=typed>"));
    }
}

#[tokio::test]
async fn the_curl_example_works_as_pasted() {
    let server = Server::start(&[("BASE_URL", "")]);
    let page = server.get(&format!("127.0.0.1:{}", server.port), "/").reply().await.text;
    let example =
        between(&page, "id=\"example\" tabindex=\"0\">", "</pre>").replace("<b>", "").replace("</b>", "");
    let output = Command::new("sh").args(["-c", &example]).env("no_proxy", "*").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(&server.url("/")), "{output:?}");
}
