use proptest::prelude::*;
use url::Url;

use super::{seeded_config, tricky_text};
use crate::model::{Host, Origin, Site, Sites};

fn site(host: &str) -> Site {
    let sites =
        Sites::new(Origin::parse("https://sho.example").ok(), &[Host::parse("bücher.example").unwrap()]);
    Host::find_normalized(host, |name| sites.named(name)).unwrap_or(sites.default_site())
}

#[test]
fn each_host_has_its_site() {
    for (host, expected) in [
        ("SHO.Example.:443", Site::Root),
        ("api.sho.example:3000", Site::Api),
        ("www.sho.example", Site::Www),
        ("xn--bcher-kva.example", Site::Alias),
        ("BÜCHER.example", Site::Alias),
        ("acme.sho.example", Site::Unknown),
        ("sho.example.evil.example", Site::Unknown),
        ("sho.example..", Site::Unknown),
        ("sho.example:x", Site::Unknown),
        ("[::1]:3000", Site::Unknown),
        ("", Site::Unknown),
    ] {
        assert_eq!(site(host), expected, "{host}");
    }
}

#[test]
fn another_port_of_a_machine_is_another_service() {
    let sites = Sites::new(None, &[]);
    let root = sites.root("127.0.0.1:3000", Site::Root, false);
    let leads_to_root = |url| sites.leads_to_root(&Url::parse(url).unwrap(), &root);
    assert!(
        ["http://127.0.0.1:3000/a", "http://localhost:3000/a", "http://[::1]:3000/a"]
            .into_iter()
            .all(leads_to_root)
    );
    assert!(
        !["http://127.0.0.1:8080/a", "http://localhost/a", "http://10.0.0.1:3000/a"]
            .into_iter()
            .any(leads_to_root)
    );
}

proptest! {
    #![proptest_config(seeded_config())]

    #[test]
    fn a_host_is_the_same_in_any_spelling(name in "[a-w][a-z0-9üéж]{0,8}\\.[a-z]{2,5}", dot in "\\.?", port: u16) {
        let host = Host::parse(&name).unwrap();
        prop_assert_eq!(Host::parse(&format!("{}{dot}:{port}", name.to_uppercase())), Ok(host));
    }

    #[test]
    fn any_host_header_gives_a_root_that_is_a_valid_origin(text in tricky_text()) {
        if let Ok(host) = Host::parse(&text) {
            prop_assert_eq!(Host::parse(host.as_str()), Ok(host));
        }
        let root = Sites::new(None, &[]).root(&text, Site::Root, false);
        prop_assert_eq!(Origin::parse(&root.to_string()), Ok(root));
        prop_assert_eq!(site(&text), Site::Unknown);
    }
}
