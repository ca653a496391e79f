//! The toolfare result format, its statistics and its renderings
