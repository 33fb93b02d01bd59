//! The Lua scripts. Each is one atomic step, on keys of one slot.

use std::sync::LazyLock;

use deadpool_redis::redis::{self, Cmd, Pipeline, ToRedisArgs, cmd};

#[derive(Clone, Copy)]
pub(super) enum Script {
    AddClicks,
    PutLink,
    RemoveLink,
    Scan,
    Share,
    Swap,
    TakeClick,
}

/// In the order of [`Script`].
const TEXTS: [&str; 7] = [
    include_str!("scripts/add_clicks.lua"),
    include_str!("scripts/put_link.lua"),
    include_str!("scripts/remove_link.lua"),
    include_str!("scripts/scan.lua"),
    include_str!("scripts/share.lua"),
    include_str!("scripts/swap.lua"),
    include_str!("scripts/take_click.lua"),
];

impl Script {
    /// Its other arguments follow.
    pub fn on(self, keys: impl ToRedisArgs) -> Cmd {
        static HASHES: LazyLock<[String; TEXTS.len()]> =
            LazyLock::new(|| TEXTS.map(|text| redis::Script::new(text).get_hash().to_owned()));
        let (mut command, keys) = (cmd("EVALSHA"), keys.to_redis_args());
        command.arg(&HASHES[self as usize]).arg(keys.len()).arg(keys);
        command
    }

    /// For a server that has lost one, and so all.
    pub fn load_all() -> Pipeline {
        let mut loads = Pipeline::new();
        TEXTS.iter().for_each(|text| _ = loads.cmd("SCRIPT").arg(("LOAD", text)));
        loads
    }
}
