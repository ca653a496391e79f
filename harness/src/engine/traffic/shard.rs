//! Which part of the traffic this process sends.

/// One of `count` equal parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shard {
    /// From 0.
    pub offset: u64,
    pub count: u64,
}

const MOST_SHARDS: u64 = 100_000;
const KUBERNETES_INDEX: &str = "JOB_COMPLETION_INDEX";

impl Shard {
    pub(crate) const WHOLE: Self = Self { offset: 0, count: 1 };

    /// Reads `I/N`, or `auto` or `auto/N` with the scheduler's variables.
    pub(crate) fn parse(text: &str, environment: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let whole =
            |text: &str| text.trim().parse::<u64>().map_err(|_| "write I/N, like 2/8, or auto or auto/N");
        let (index, count) = text.split_once('/').map_or((text, None), |(index, count)| (index, Some(count)));
        let count = count.map(whole).transpose()?;
        let shard = match index.trim().eq_ignore_ascii_case("auto") {
            true => Self::scheduled(count, environment)?,
            false => Self {
                offset: whole(index)?.checked_sub(1).ok_or("shards count from 1")?,
                count: count.map_or_else(|| whole(""), Ok)?,
            },
        };
        match shard {
            Self { count, .. } if count > MOST_SHARDS => Err("there can be at most 100,000 shards".into()),
            Self { offset, count } if offset >= count => {
                Err(format!("there is no shard {} of {count}", offset.saturating_add(1)))
            }
            _ => Ok(shard),
        }
    }

    fn scheduled(count: Option<u64>, environment: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let read = |name: &str| {
            let value = environment(name).map(|value| value.trim().parse::<u64>());
            value.transpose().map_err(|_| format!("{name} is not a whole number"))
        };
        let slurm = |name: &str| read(&format!("SLURM_ARRAY_TASK_{name}"));
        if let Some(id) = slurm("ID")? {
            let first = slurm("MIN")?.ok_or("SLURM_ARRAY_TASK_MIN is not set")?;
            let count = count.or(slurm("COUNT")?).ok_or("SLURM_ARRAY_TASK_COUNT is not set; write auto/N")?;
            let step = slurm("STEP")?.unwrap_or(1).max(1);
            let offset = |id: u64| id.saturating_sub(first) / step;
            if slurm("MAX")?.is_some_and(|last| offset(last).saturating_add(1) != count) {
                return Err(format!(
                    "the Slurm array is not an even range of {count} tasks; give I/N instead"
                ));
            }
            return Ok(Self { offset: offset(id), count });
        }
        let offset = read(KUBERNETES_INDEX)?
            .ok_or(format!("neither SLURM_ARRAY_TASK_ID nor {KUBERNETES_INDEX} is set"))?;
        Ok(Self {
            offset,
            count: count.ok_or("Kubernetes does not tell a pod how many there are; write auto/N")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shard(text: &str, variables: &[(&str, &str)]) -> Result<(u64, u64), String> {
        let environment =
            |name: &str| variables.iter().find(|(ending, _)| name.ends_with(ending)).map(|it| it.1.into());
        Shard::parse(text, environment).map(|shard| (shard.offset + 1, shard.count))
    }

    #[test]
    fn shards_count_from_one_whatever_the_scheduler_counts_from() {
        assert_eq!(shard("2/8", &[]), Ok((2, 8)));
        assert_eq!(shard("auto/4", &[("INDEX", "0")]), Ok((1, 4)));
        assert_eq!(shard("auto", &[("_ID", "0"), ("MIN", "0"), ("MAX", "3"), ("COUNT", "4")]), Ok((1, 4)));
        let every_other = [("_ID", "5"), ("MIN", "1"), ("MAX", "7"), ("STEP", "2"), ("COUNT", "4")];
        assert_eq!(shard("auto", &every_other), Ok((3, 4)));
    }

    #[test]
    fn a_shard_that_does_not_exist_is_refused() {
        for text in ["0/4", "5/4", "1/0", "3", "a/b", "auto", "-1/2"] {
            assert!(shard(text, &[]).is_err(), "{text}");
        }
        assert!(shard("auto", &[("INDEX", "0")]).unwrap_err().contains("auto/N"));
        assert!(shard("auto/4", &[("INDEX", "4")]).is_err());
        let with_gaps = [("_ID", "2"), ("MIN", "1"), ("MAX", "9"), ("COUNT", "3")];
        assert!(shard("auto", &with_gaps).unwrap_err().contains("even range"));
    }
}
