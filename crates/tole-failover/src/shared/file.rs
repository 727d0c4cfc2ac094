//! Health shared through a folder.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tole_provider::{FailureKind, Origin, async_trait};

use super::{HealthStore, Outage};

/// Leaves room for a suffix within the 255 bytes that file systems allow.
const LONGEST_NAME: usize = 200;

/// Shares health between the processes of one machine, as one small file per unwell link.
///
/// A healthy link has no file, so it costs one failed `open` a second.
///
/// ```
/// use std::sync::Arc;
/// use tole_failover::{ChainOptions, FileHealthStore};
///
/// let store = FileHealthStore::new(std::env::temp_dir().join("my-agent-health"));
/// let options = ChainOptions { health_store: Some(Arc::new(store)), ..ChainOptions::default() };
/// ```
#[derive(Debug, Clone)]
pub struct FileHealthStore {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// File names are lossy, so the record says whose it is.
    link: Origin,
    written: SystemTime,
    left_for: Option<Duration>,
    retry_after: Option<Duration>,
    kind: FailureKind,
    status: u16,
}

impl FileHealthStore {
    /// A store in `folder`, which is created when there is something to keep.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    fn path(&self, link: &Origin) -> PathBuf {
        let name = link.as_str().as_bytes();
        let tail = &name[name.len().saturating_sub(LONGEST_NAME)..];
        let plain = |byte: &u8| if byte.is_ascii_alphanumeric() { char::from(*byte) } else { '_' };
        self.folder.join(tail.iter().map(plain).collect::<String>() + ".json")
    }

    fn read(&self, link: &Origin) -> Option<Outage> {
        let record: Record = serde_json::from_slice(&fs::read(self.path(link)).ok()?).ok()?;
        // A record from the future, after the clock was set back, counts as damaged.
        let age = record.written.elapsed().ok().filter(|_| record.link == *link)?;
        let left_for = record.left_for.map(|left_for| left_for.saturating_add(age));
        let retry_after = record.retry_after.and_then(|hint| hint.checked_sub(age));
        (left_for.is_some() || retry_after.is_some()).then_some(Outage {
            left_for,
            retry_after,
            kind: record.kind,
            status: record.status,
        })
    }

    fn write(&self, link: &Origin, outage: Outage) -> io::Result<()> {
        let Outage { left_for, retry_after, kind, status } = outage;
        let record = Record {
            link: link.clone(),
            written: SystemTime::now(),
            left_for,
            retry_after,
            kind,
            status,
        };
        let path = self.path(link);
        let draft = path.with_extension(format!("{}-{:x}", std::process::id(), fastrand::u64(..)));
        create_private_folder(&self.folder)?;
        let written =
            fs::write(&draft, serde_json::to_vec(&record)?).and_then(|()| fs::rename(&draft, path));
        written.inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}

fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

// The files are tiny, local and never synced, so a hop to a blocking thread would cost more than they do.
#[async_trait]
impl HealthStore for FileHealthStore {
    async fn load(&self, link: &Origin) -> Option<Outage> {
        self.read(link)
    }

    fn save(&self, link: &Origin, outage: Option<Outage>) {
        let _only_a_hint = match outage {
            Some(outage) => self.write(link, outage),
            None => fs::remove_file(self.path(link)),
        };
    }

    async fn claim_probe(&self, link: &Origin, cooldown: Duration) -> bool {
        let lock = File::create(self.path(link).with_extension("lock"));
        if let Ok(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return false;
        }
        match self.read(link) {
            Some(Outage { left_for: Some(left_for), .. }) if left_for < cooldown => false,
            Some(outage @ Outage { left_for: Some(_), .. }) => {
                self.save(link, Some(Outage { left_for: Some(Duration::ZERO), ..outage }));
                true
            }
            _ => true,
        }
    }
}
