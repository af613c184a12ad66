//! One connection for all the taps that have the same settings, for as long as any of them lives.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};

use crate::sync::lock;

pub(super) struct Sharing<Settings, T>(Mutex<HashMap<Settings, Weak<T>>>);

impl<Settings, T> Default for Sharing<Settings, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Settings: Clone + Eq + Hash, T> Sharing<Settings, T> {
    pub fn get(&self, settings: Settings, make: impl FnOnce(Settings) -> T) -> Arc<T> {
        let mut all = lock(&self.0);
        all.get(&settings).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, shared| shared.strong_count() > 0);
            let shared = Arc::new(make(settings.clone()));
            all.insert(settings, Arc::downgrade(&shared));
            shared
        })
    }
}
