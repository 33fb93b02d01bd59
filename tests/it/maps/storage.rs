//! A map's head and pages in the store.

use jiff::SignedDuration;
use serde_json::{Value, json};
use waypost::{
    maps::{Action, Map},
    store::{Collection, Table},
};

use super::in_process::{InProcessShop, entity};

fn stored_records<'a>(shop: &'a InProcessShop, map: &Map) -> Table<'a, Value> {
    Table::new(&*shop.store, Collection::named(&format!("map:{}", map.domain.0)))
}

#[tokio::test]
async fn a_sweep_removes_only_old_pages_that_no_head_lists() {
    let shop = InProcessShop::start().await;
    let map = shop.map().await;
    let clock = &shop.service.clock;
    let sweep = async || shop.service.maps.remove_abandoned_pages(shop.workspace.id).await.unwrap();
    map.put_entity(&entity("hat", "/hat")).await.unwrap();
    let records = stored_records(&shop, &map);
    let listed_records = records.all("").await.unwrap();

    // A writer crashes after it has written a page. A page's id begins with the time of writing.
    let abandoned_page = (clock.now().as_second() << 32).to_string();
    records.insert(&abandoned_page, json!([])).await.unwrap();
    let all_records = records.all("").await.unwrap();

    clock.advance(SignedDuration::from_mins(59));
    sweep().await;
    assert_eq!(records.all("").await.unwrap(), all_records);

    // The map's own page is just as old, but the head lists it.
    clock.advance(SignedDuration::from_mins(2));
    sweep().await;
    assert_eq!(records.all("").await.unwrap(), listed_records);
    assert_eq!(map.resolve("/hat").await.unwrap(), Some(Action::Rewrite("/show/hat".to_owned())));
}

#[tokio::test]
async fn a_change_keeps_a_field_that_a_later_release_added_to_the_head() {
    let shop = InProcessShop::start().await;
    let map = shop.map().await;
    let records = stored_records(&shop, &map);
    // A later release may store a head even for an empty map.
    let empty_head =
        json!({"pages": [], "entities": 0, "redirects": 0, "wildcards": 0, "held_until": null, "later": [1]});
    records.insert("head", empty_head).await.unwrap();

    for (name, entity_count) in [("hat", 1), ("cap", 2)] {
        assert!(map.put_entity(&entity(name, &format!("/{name}"))).await.unwrap());
        let head = records.get("head").await.unwrap().unwrap();
        assert_eq!(head["entities"], entity_count);
        assert_eq!(head["later"], json!([1]));
    }
    assert_eq!(map.resolve("/hat").await.unwrap(), Some(Action::Rewrite("/show/hat".to_owned())));
}
