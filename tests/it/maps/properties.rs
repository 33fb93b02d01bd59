//! Compares random sequences of changes with a simple model. There are few paths, so changes often collide.

use std::collections::HashMap;

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use waypost::{
    error::Error,
    maps::{Action, Map},
};

use super::in_process::{InProcessShop, entity, redirect};

const NAMES: &[&str] = &["hat", "cap", "bag"];
const PATHS: &[&str] = &["/a", "/A/", "/b", "/c", "/a/b", "/b/a", "/b/b"];
const SOURCES: &[&str] = &["/a", "/b", "/c", "/a/b", "/b/a", "/a?x=1", "/b?x=1", "/a/*", "/b/*", "/*"];
const TARGETS: &[&str] =
    &["/a", "/A/", "/b", "/c", "/a/b", "/b/a", "/a?x=1", "/b?x=1", "/a/:splat", "/b/:splat", "/:splat"];
/// A browser gives up after this many redirects.
const MAX_HOPS: usize = 20;

#[derive(Clone, Debug)]
enum Step {
    PutEntity {
        name: &'static str,
        path: &'static str,
    },
    DeleteEntity {
        name: &'static str,
    },
    /// Has one path for each of `NAMES`.
    ReplaceEntities {
        paths: Vec<&'static str>,
    },
    PutRedirect {
        from: &'static str,
        to: &'static str,
    },
    DeleteRedirect {
        from: &'static str,
    },
}

fn entity_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        5 => (select(NAMES), select(PATHS)).prop_map(|(name, path)| Step::PutEntity { name, path }),
        1 => select(NAMES).prop_map(|name| Step::DeleteEntity { name }),
        1 => vec(select(PATHS), NAMES.len()).prop_map(|paths| Step::ReplaceEntities { paths }),
    ]
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => entity_step(),
        6 => (select(SOURCES), select(TARGETS)).prop_map(|(from, to)| Step::PutRedirect { from, to }),
        1 => select(SOURCES).prop_map(|from| Step::DeleteRedirect { from }),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_path_that_an_entity_had_reaches_it_in_one_hop(steps in vec(entity_step(), 1..20)) {
        check_entity_paths(&steps);
    }

    #[test]
    fn no_sequence_of_changes_leaves_a_loop_and_changes_without_one_are_accepted(steps in vec(any_step(), 1..20)) {
        check_loops(&steps);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn check_entity_paths(steps: &[Step]) {
    let shop = InProcessShop::start().await;
    let map = shop.map().await;
    let mut model = Model::default();
    for step in steps {
        let changed_model = model.after(step);
        assert_eq!(apply(step, &map).await.is_ok(), changed_model.is_some(), "{step:?}");
        model = changed_model.unwrap_or(model);
        for path in PATHS {
            assert_eq!(map.resolve(path).await.unwrap(), model.entity_action(path), "{path} after {step:?}");
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn check_loops(steps: &[Step]) {
    let shop = InProcessShop::start().await;
    let map = shop.map().await;
    let mut model = Model::default();
    for step in steps {
        match (apply(step, &map).await, model.after(step)) {
            (Ok(()), Some(changed_model)) => model = changed_model,
            (Ok(()), None) => panic!("{step:?} is invalid, but was accepted"),
            (Err(error), Some(changed_model)) => {
                assert!(
                    matches!(step, Step::PutRedirect { .. } | Step::DeleteRedirect { .. }),
                    "{step:?}: {error}"
                );
                assert!(error.to_string().contains("would create a loop"), "{step:?}: {error}");
                assert!(changed_model.may_loop(), "{step:?} cannot create a loop, but was refused: {error}");
            }
            (Err(_), None) => {}
        }
        let stored = map.redirects("", "", 100).await.unwrap().items;
        let stored: HashMap<_, _> =
            stored.iter().map(|redirect| (&*redirect.from, redirect.to.as_deref().unwrap())).collect();
        assert_eq!(stored, model.redirects, "after {step:?}");
        for path in PATHS {
            assert_chain_ends(&map, path).await;
            assert_chain_ends(&map, &format!("{path}?x=1")).await;
        }
    }
}

async fn apply(step: &Step, map: &Map<'_>) -> Result<(), Error> {
    let result = match step {
        Step::PutEntity { name, path } => map.put_entity(&entity(name, path)).await.map(drop),
        Step::DeleteEntity { name } => map.delete_entity(name, None).await,
        Step::ReplaceEntities { paths } => {
            let entities: Vec<_> = NAMES.iter().zip(paths).map(|(name, path)| entity(name, path)).collect();
            map.replace_entities(&entities, false).await.map(drop)
        }
        Step::PutRedirect { from, to } => map.put_redirect(&redirect(from, to)).await.map(drop),
        Step::DeleteRedirect { from } => map.delete_redirect(from).await,
    };
    assert!(!matches!(result, Err(Error::Store(_) | Error::Internal(_))), "{result:?}");
    result
}

/// Follows redirects as a browser does.
async fn assert_chain_ends(map: &Map<'_>, start: &str) {
    let mut urls = vec![start.to_owned()];
    while let Some(Action::Redirect { location, .. }) = map.resolve(urls.last().unwrap()).await.unwrap() {
        urls.push(String::from_utf8(location.to_vec()).unwrap());
        assert!(urls.len() <= MAX_HOPS + 1, "{}", urls[..6].join(" -> "));
    }
}

/// A URL's path, in the form in which a map compares paths.
fn folded(url: &str) -> String {
    url.split('?').next().unwrap().trim_end_matches('/').to_lowercase()
}

#[derive(Clone, Default)]
struct Model {
    /// The path of each entity that is in the map.
    current_paths: HashMap<&'static str, &'static str>,
    /// The latest path of each entity, also of the removed ones.
    last_paths: HashMap<&'static str, &'static str>,
    /// The last entity that had each folded path.
    owners: HashMap<String, &'static str>,
    redirects: HashMap<&'static str, &'static str>,
}

impl Model {
    /// The result is `None` if the step deletes something that is absent, or gives two entities one path.
    fn after(&self, step: &Step) -> Option<Self> {
        let mut next = self.clone();
        match step {
            Step::PutEntity { name, path } => _ = next.current_paths.insert(name, path),
            Step::DeleteEntity { name } => _ = next.current_paths.remove(name)?,
            Step::ReplaceEntities { paths } => {
                next.current_paths = NAMES.iter().copied().zip(paths.iter().copied()).collect();
            }
            Step::PutRedirect { from, to } if to.contains(":splat") && !from.ends_with('*') => return None,
            Step::PutRedirect { from, to } => _ = next.redirects.insert(from, to),
            Step::DeleteRedirect { from } => _ = next.redirects.remove(from)?,
        }
        let owners: HashMap<_, _> =
            next.current_paths.iter().map(|(name, path)| (folded(path), *name)).collect();
        if owners.len() < next.current_paths.len() {
            return None;
        }
        next.owners.extend(owners);
        next.last_paths.extend(&next.current_paths);
        Some(next)
    }

    /// What a map with no redirects does with this path.
    fn entity_action(&self, path: &str) -> Option<Action> {
        let name = self.owners.get(&folded(path))?;
        let current_path = self.current_paths.get(name)?;
        Some(if folded(current_path) == folded(path) {
            Action::Rewrite(format!("/show/{name}"))
        } else {
            Action::Redirect { status: 301, location: current_path.to_string().into() }
        })
    }

    /// Whether a loop would exist if a request could take any redirect that matches its path, regardless
    /// of priority and query. If even that gives no loop, the map has no reason to refuse a change.
    fn may_loop(&self) -> bool {
        let mut starts = SOURCES.iter().flat_map(|from| [from.replace('*', ""), from.replace('*', "other")]);
        starts.any(|start| self.has_chain(&folded(&start), MAX_HOPS))
    }

    fn has_chain(&self, path: &str, hops: usize) -> bool {
        hops == 0 || self.possible_next_paths(path).iter().any(|next| self.has_chain(next, hops - 1))
    }

    fn possible_next_paths(&self, path: &str) -> Vec<String> {
        let owners_last_path = self.owners.get(path).map(|name| folded(self.last_paths[name]));
        let mut next_paths: Vec<_> = owners_last_path.into_iter().filter(|last| last != path).collect();
        for (from, to) in &self.redirects {
            let splat = match from.strip_suffix("/*") {
                Some(prefix) if path == prefix => Some(""),
                Some(prefix) => path.strip_prefix(&format!("{prefix}/")),
                None => (folded(from) == path).then_some(""),
            };
            next_paths.extend(splat.map(|splat| folded(&to.replace(":splat", splat))));
        }
        next_paths
    }
}
