//! A collection of records of one type, stored as JSON.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};

use super::{Collection, RecordStore, StoreError, StoreResult, Swap, prefix_end};

const PAGE: u16 = 1000;

pub struct Table<'a, T> {
    store: &'a dyn RecordStore,
    collection: Collection,
    record: PhantomData<fn() -> T>,
}

impl<'a, T: Serialize + DeserializeOwned> Table<'a, T> {
    pub fn new(store: &'a dyn RecordStore, collection: Collection) -> Self {
        Self { store, collection, record: PhantomData }
    }

    pub async fn get(&self, key: &str) -> StoreResult<Option<T>> {
        Ok(self.get_many(&[key.to_owned()]).await?.pop().flatten())
    }

    pub async fn get_many(&self, keys: &[String]) -> StoreResult<Vec<Option<T>>> {
        let mut records = Vec::with_capacity(keys.len());
        for keys in keys.chunks(PAGE.into()) {
            for text in self.store.records(&self.collection, keys).await? {
                records.push(decode(text.as_deref())?);
            }
        }
        Ok(records)
    }

    /// Up to `limit` records whose keys start with `prefix` and come after the key `after`.
    pub async fn page(&self, prefix: &str, after: &str, limit: u16) -> StoreResult<Vec<(String, T)>> {
        let found = self.store.scan(&self.collection, after.max(prefix), &prefix_end(prefix), limit).await?;
        found.into_iter().map(|(key, text)| Ok((key, serde_json::from_str(&text)?))).collect()
    }

    /// For each prefix, the first record under it.
    pub async fn first_by_prefix(&self, prefixes: &[String]) -> StoreResult<Vec<Option<T>>> {
        self.store
            .first_by_prefix(&self.collection, prefixes)
            .await?
            .iter()
            .map(|text| decode(text.as_deref()))
            .collect()
    }

    pub async fn all(&self, prefix: &str) -> StoreResult<Vec<(String, T)>> {
        let mut records: Vec<(String, T)> = Vec::new();
        loop {
            let page = self.page(prefix, records.last().map_or("", |(key, _)| key), PAGE).await?;
            let is_last = page.len() < usize::from(PAGE);
            records.extend(page);
            if is_last {
                return Ok(records);
            }
        }
    }

    pub async fn values(&self, prefix: &str) -> StoreResult<Vec<T>> {
        Ok(self.all(prefix).await?.into_iter().map(|(_, record)| record).collect())
    }

    pub async fn count(&self) -> StoreResult<u64> {
        self.store.count(&self.collection).await
    }

    /// Replaces a record with what `change` makes of it, asking again if another writer came
    /// between. `None` is no record. Returns what is stored.
    pub async fn update<E: From<StoreError>>(
        &self,
        key: &str,
        change: impl Fn(Option<T>) -> Result<Option<T>, E>,
    ) -> Result<Option<T>, E> {
        loop {
            let expected = self.store.records(&self.collection, &[key.to_owned()]).await?.pop().flatten();
            let record = change(decode(expected.as_deref())?)?;
            let swap = Swap { key: key.to_owned(), expected, wanted: encode(record.as_ref())? };
            if swap.expected == swap.wanted || self.store.swap(&self.collection, &[swap]).await? == [true] {
                return Ok(record);
            }
        }
    }

    /// [`Self::update`] for many keys in few calls. `change` is told a key's place in the list.
    pub async fn update_many(
        &self,
        keys: &[String],
        change: impl Fn(usize, Option<T>) -> Option<T>,
    ) -> StoreResult<()> {
        let mut places: Vec<_> = (0..keys.len()).collect();
        while !places.is_empty() {
            let wanted: Vec<_> = places.iter().map(|&place| keys[place].clone()).collect();
            let found = self.store.records(&self.collection, &wanted).await?;
            let mut tried = Vec::new();
            let mut swaps = Vec::new();
            for ((place, key), expected) in places.into_iter().zip(wanted).zip(found) {
                let wanted = encode(change(place, decode(expected.as_deref())?).as_ref())?;
                if expected != wanted {
                    tried.push(place);
                    swaps.push(Swap { key, expected, wanted });
                }
            }
            let outcomes = self.store.swap(&self.collection, &swaps).await?;
            places =
                tried.into_iter().zip(outcomes).filter_map(|(place, won)| (!won).then_some(place)).collect();
        }
        Ok(())
    }

    /// Removes every record.
    pub async fn clear(&self) -> StoreResult<()> {
        loop {
            let found = self.store.scan(&self.collection, "", &prefix_end(""), PAGE).await?;
            if found.is_empty() {
                return Ok(());
            }
            let swap = |(key, text)| Swap { key, expected: Some(text), wanted: None };
            self.store.swap(&self.collection, &found.into_iter().map(swap).collect::<Vec<_>>()).await?;
        }
    }

    /// Each item is a key, what it should hold now, and what it is to hold.
    pub async fn swap(
        &self,
        items: impl IntoIterator<Item = (String, Option<T>, Option<T>)>,
    ) -> StoreResult<Vec<bool>> {
        let swap = |(key, expected, wanted): (String, Option<T>, Option<T>)| {
            Ok(Swap { key, expected: encode(expected.as_ref())?, wanted: encode(wanted.as_ref())? })
        };
        let swaps = items.into_iter().map(swap).collect::<StoreResult<Vec<_>>>()?;
        self.store.swap(&self.collection, &swaps).await
    }

    /// False if the key is in use.
    pub async fn insert(&self, key: &str, record: T) -> StoreResult<bool> {
        Ok(self.swap([(key.to_owned(), None, Some(record))]).await? == [true])
    }

    pub async fn remove(&self, key: &str) -> StoreResult<()> {
        self.update(key, |_| Ok(None)).await.map(drop)
    }
}

fn encode<T: Serialize>(record: Option<&T>) -> StoreResult<Option<String>> {
    Ok(record.map(serde_json::to_string).transpose()?)
}

fn decode<T: DeserializeOwned>(text: Option<&str>) -> StoreResult<Option<T>> {
    Ok(text.map(serde_json::from_str).transpose()?)
}
