//! Which server has which keys, as the Sentinels or the Cluster tell it.
//!
//! The redis crate's Cluster client holds back every command while it reads the slots anew, which takes
//! seconds when one node hangs. Here each server fails alone.

use std::{io, sync::Arc, time::Duration};

use deadpool_redis::redis::{
    ConnectionInfo, RedisConnectionInfo, RedisResult, Value, cluster_routing::Slot, cmd,
    from_redis_value_ref, pipe,
};
use foldhash::HashMap;
use futures_util::future::{join_all, select_ok};
use parking_lot::{Mutex, RwLock};
use rand::seq::IteratorRandom;
use tokio::time::{Instant, timeout};

use super::{RedisAddress, address::Kind, node::Node};
use crate::store::DEADLINE;

/// An old primary may hang, or go on taking writes, so a failover is not left for an error to show.
const MAX_AGE: Duration = Duration::from_millis(500);
const NODES_ASKED: usize = 5;

/// The first and last slot that a primary has, and its host and port.
type SlotRange = (u16, u16, (String, u16));

#[derive(Default)]
pub(super) struct Table {
    pub slot_ranges: Vec<SlotRange>,
    /// Empty unless it is a Cluster.
    by_slot: HashMap<Slot, Arc<Node>>,
    pub primaries: Vec<Arc<Node>>,
}

impl Table {
    /// A server that does not have the key says who has.
    pub fn node_for(&self, key: &[u8]) -> Option<&Arc<Node>> {
        let owner = (!self.by_slot.is_empty()).then(|| self.by_slot.get(&Slot::for_key(key))).flatten();
        owner.or(self.primaries.first())
    }
}

pub(super) struct Routes {
    pub address: RedisAddress,
    /// Each with no login, and with one.
    sentinels: Vec<[Arc<Node>; 2]>,
    /// By address: those of the setting, and those of the last answer.
    nodes: Mutex<HashMap<String, Arc<Node>>>,
    table: RwLock<Arc<Table>>,
    /// When the last look ended. Locked during a look.
    looked: Arc<tokio::sync::Mutex<Instant>>,
}

impl Routes {
    pub fn new(address: &RedisAddress) -> RedisResult<Arc<Self>> {
        let mut routes = Self {
            address: address.clone(),
            sentinels: Vec::new(),
            nodes: Mutex::default(),
            table: RwLock::default(),
            looked: Arc::new(Instant::now().into()),
        };
        for host in &address.hosts {
            let with = |login: RedisConnectionInfo| Node::new(host.clone().set_redis_settings(login));
            match &address.kind {
                Kind::Single => {
                    routes.table =
                        Arc::new(Table { primaries: vec![routes.node(host)?], ..Table::default() }).into()
                }
                Kind::Cluster => _ = routes.node(host)?,
                Kind::Sentinel { login, .. } => {
                    routes.sentinels.push([with(Default::default())?, with(login.clone())?])
                }
            }
        }
        Ok(Arc::new(routes))
    }

    /// Only the first call waits for a look.
    pub async fn table(self: &Arc<Self>) -> RedisResult<Arc<Table>> {
        if self.table.read().primaries.is_empty() {
            self.look_again().await?;
        } else if !matches!(self.address.kind, Kind::Single)
            && let Ok(mut looked) = Arc::clone(&self.looked).try_lock_owned()
            && looked.elapsed() > MAX_AGE
        {
            let routes = Arc::clone(self);
            // With no answer the old routes stay, and the commands tell whether they work.
            tokio::spawn(async move {
                _ = routes.look().await;
                *looked = Instant::now();
            });
        }
        Ok(Arc::clone(&self.table.read()))
    }

    /// Callers that fail together share one look.
    pub async fn look_again(&self) -> RedisResult<()> {
        let asked = Instant::now();
        let mut looked = self.looked.lock().await;
        if *looked > asked && !self.table.read().primaries.is_empty() {
            return Ok(());
        }
        let outcome = self.look().await;
        *looked = Instant::now();
        outcome
    }

    pub fn node(&self, info: &ConnectionInfo) -> RedisResult<Arc<Node>> {
        let mut nodes = self.nodes.lock();
        let name = info.addr().to_string();
        let node = nodes.get(&name).cloned().map_or_else(|| Node::new(info.clone()), Ok)?;
        nodes.insert(name, Arc::clone(&node));
        Ok(node)
    }

    async fn look(&self) -> RedisResult<()> {
        let (slot_ranges, replicas) = match &self.address.kind {
            Kind::Single => return Ok(()),
            Kind::Cluster => self.ask_cluster().await?,
            Kind::Sentinel { name, .. } => (vec![(0, 0, self.ask_sentinels(name).await?)], Vec::new()),
        };
        let info = |(host, port): &(String, u16)| self.address.at(host, *port);
        let mut known: Vec<_> =
            slot_ranges.iter().map(|(.., primary)| primary).chain(&replicas).map(info).collect();
        known.extend(self.address.hosts.iter().filter(|_| self.sentinels.is_empty()).cloned());
        let known = known
            .iter()
            .map(|info| Ok((info.addr().to_string(), self.node(info)?)))
            .collect::<RedisResult<_>>()?;
        *self.nodes.lock() = known;
        if self.table.read().slot_ranges == slot_ranges {
            return Ok(());
        }
        let mut table = Table::default();
        for (first, last, primary) in &slot_ranges {
            let node = self.node(&info(primary))?;
            let slots = (*first..=*last).filter(|_| self.sentinels.is_empty()).filter_map(Slot::new);
            table.by_slot.extend(slots.map(|slot| (slot, Arc::clone(&node))));
            if !table.primaries.iter().any(|other| Arc::ptr_eq(other, &node)) {
                table.primaries.push(node);
            }
        }
        let names = |table: &Table| {
            table.primaries.iter().map(|node| node.address.to_string()).collect::<Vec<_>>().join(",")
        };
        let before = names(&self.table.read());
        let after = names(&table);
        *self.table.write() = Arc::new(Table { slot_ranges, ..table });
        if !before.is_empty() && before != after {
            log::warn!(primaries = after.as_str(); "Redis has other primaries now");
        }
        Ok(())
    }

    /// The first to answer is believed. Also returns the replicas, which can be asked next time.
    async fn ask_cluster(&self) -> RedisResult<(Vec<SlotRange>, Vec<(String, u16)>)> {
        let ask = async |node: Arc<Node>| {
            let ranges: Vec<Vec<Value>> = node.query(cmd("CLUSTER").arg("SLOTS")).await?;
            // An empty host is the one that was asked.
            let server = |value: &Value| {
                let [host, port, ..] = value.as_sequence()? else { return None };
                let host = from_redis_value_ref(host).ok().filter(|host: &String| !host.is_empty());
                Some((host.unwrap_or_else(|| node.host().to_owned()), from_redis_value_ref(port).ok()?))
            };
            let share = |range: &Vec<Value>| {
                let [first, last, primary, ..] = &range[..] else { return None };
                Some((from_redis_value_ref(first).ok()?, from_redis_value_ref(last).ok()?, server(primary)?))
            };
            let mut slot_ranges: Vec<SlotRange> = ranges.iter().filter_map(share).collect();
            if slot_ranges.is_empty() {
                return Err(io::Error::other("the Cluster has no slots assigned").into());
            }
            slot_ranges.sort();
            Ok((
                slot_ranges,
                ranges.iter().flat_map(|range| range.iter().skip(3)).filter_map(server).collect(),
            ))
        };
        let nodes = self.nodes.lock().values().cloned().sample(&mut rand::rng(), NODES_ASKED);
        select_ok(nodes.into_iter().map(|node| Box::pin(ask(node)))).await.map(|(answer, _)| answer)
    }

    /// A Sentinel that was cut off names an old primary, so the latest epoch is believed.
    async fn ask_sentinels(&self, name: &str) -> RedisResult<(String, u16)> {
        let mut question = pipe();
        question.cmd("SENTINEL").arg(("MASTER", name)).cmd("SENTINEL").arg(("GET-MASTER-ADDR-BY-NAME", name));
        let question = &question;
        let ask = async |node: &Node| {
            let (state, primary): (std::collections::HashMap<String, String>, _) =
                node.call(|mut sentinel| async move { question.query_async(&mut sentinel).await }).await?;
            RedisResult::Ok((state.get("config-epoch").and_then(|epoch| epoch.parse::<u64>().ok()), primary))
        };
        let ask_either_way = async |[open, guarded]: &[Arc<Node>; 2]| match ask(open).await {
            Err(error) if error.to_string().contains("NOAUTH") => ask(guarded).await,
            answer => answer,
        };
        let answers =
            join_all(self.sentinels.iter().map(|nodes| timeout(DEADLINE / 2, ask_either_way(nodes)))).await;
        let answers = answers.into_iter().map(|answer| answer.map_err(io::Error::from)?);
        match answers.max_by_key(|answer| answer.as_ref().ok().map(|(epoch, _)| *epoch)) {
            Some(Ok((_, primary))) => Ok(primary),
            failure => {
                let cause = failure.and_then(Result::err).map(|error| error.to_string()).unwrap_or_default();
                Err(io::Error::other(format!("no Sentinel names a primary for '{name}': {cause}")).into())
            }
        }
    }
}
