pub(crate) mod record;
pub(crate) mod sources;
pub(crate) mod threads;
