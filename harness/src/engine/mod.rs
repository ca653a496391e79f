pub(crate) mod child;
pub(crate) mod draw;
pub(crate) mod drive;
pub(crate) mod retry;
pub(crate) mod simulated;
