//! A PostgreSQL server of our own, in a temporary folder, on loopback.
//!
//! The command's `fleet` suite and the benchmark include this file too, so it uses only `std`.

#![allow(dead_code, reason = "each includer uses a part")]

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) const PASSWORD: &str = "hunter2-of-the-fleet";

/// SCRAM is slow in a debug build, so only the role `scram` uses it.
const ACCESS: &str = "\
local all all trust
hostssl all holder 127.0.0.1/32 cert
host all scram 127.0.0.1/32 scram-sha-256
host all all 127.0.0.1/32 password
";

pub(crate) struct Cluster {
    pub folder: PathBuf,
    pub port: u16,
    /// The user and group that run the server, which refuses to run as root.
    stand_in: Option<(u32, u32)>,
}

impl Cluster {
    pub(crate) fn start() -> Self {
        let folder = std::env::temp_dir().join(format!("tole-pg-{:08x}", random() as u32));
        fs::create_dir(&folder).unwrap();
        let nobody = |flag| output(Command::new("id").args([flag, "nobody"])).parse().unwrap();
        let is_root = fs::metadata(&folder).unwrap().uid() == 0;
        let stand_in = is_root.then(|| (nobody("-u"), nobody("-g")));
        // Below the ports that outgoing connections take, so it stays free during a restart.
        let port = std::iter::repeat_with(|| 10_000 + (random() % 20_000) as u16)
            .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
            .unwrap();
        let cluster = Self { folder, port, stand_in };
        cluster.hand_over(&cluster.folder, 0o700);

        let flags = ["-D", "data", "-U", "tole", "-E", "UTF8", "--locale=C", "--no-sync"];
        let password = cluster.write("password", PASSWORD);
        output(cluster.server_program("initdb").args(flags).arg("--pwfile").arg(password));
        cluster.write("data/pg_hba.conf", ACCESS);
        let socket = cluster.folder.display();
        cluster.configure(&format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{socket}'"
        ));
        cluster.resume();
        cluster
    }

    pub(crate) fn url(&self) -> String {
        self.url_of("tole", "postgres")
    }

    pub(crate) fn url_of(&self, role: &str, database: &str) -> String {
        format!("postgres://{role}:{PASSWORD}@127.0.0.1:{}/{database}", self.port)
    }

    /// Runs statements with `psql`, and returns the rows as lines with `|` between the columns.
    pub(crate) fn sql(&self, statements: &str) -> String {
        let flags = ["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statements];
        output(Command::new(program("psql")).arg("-d").arg(self.url()).args(flags))
    }

    /// Adds settings for the next start.
    pub(crate) fn configure(&self, settings: &str) {
        let name = "data/postgresql.conf";
        self.write(name, &(fs::read_to_string(self.folder.join(name)).unwrap() + settings + "\n"));
    }

    /// Writes a file that the server may read.
    pub(crate) fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.folder.join(name);
        fs::write(&path, content).unwrap();
        self.hand_over(&path, 0o600);
        path
    }

    /// Stops the server without a checkpoint, so that its next start is a crash recovery.
    pub(crate) fn crash(&self) {
        output(&mut self.stop("immediate"));
    }

    pub(crate) fn shut_down(&self) {
        output(&mut self.stop("fast"));
    }

    pub(crate) fn resume(&self) {
        let flags = ["start", "-w", "-D", "data", "-l", "log"];
        let started = self.server_program("pg_ctl").args(flags).output().unwrap();
        assert!(started.status.success(), "{:?}", fs::read_to_string(self.folder.join("log")));
    }

    fn stop(&self, mode: &str) -> Command {
        let mut command = self.server_program("pg_ctl");
        command.args(["stop", "-w", "-D", "data", "-m", mode]);
        command
    }

    fn server_program(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(&self.folder);
        if let Some((user, group)) = self.stand_in {
            command.uid(user).gid(group);
        }
        command
    }

    fn hand_over(&self, path: &Path, mode: u32) {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        if let Some((user, group)) = self.stand_in {
            chown(path, Some(user), Some(group)).unwrap();
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // It may be stopped already.
        let _ = self.stop("immediate").output();
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// One of PostgreSQL's programs, from the `PATH` or else from where Debian keeps them.
pub(crate) fn program(name: &str) -> PathBuf {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = debian.map(|version| version.path().join("bin")).max();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = std::env::split_paths(&path).chain(newest);
    let initdb = folders.find_map(|folder| folder.join("initdb").canonicalize().ok());
    let initdb = initdb.expect("PostgreSQL's server is missing; put its `initdb` on the PATH");
    initdb.with_file_name(name)
}

/// What a command printed. It must succeed.
pub(crate) fn output(command: &mut Command) -> String {
    let name = command.get_program().to_owned();
    let ended = command.output().unwrap_or_else(|error| panic!("{name:?}: {error}"));
    assert!(ended.status.success(), "{name:?}: {}", String::from_utf8_lossy(&ended.stderr));
    String::from_utf8_lossy(&ended.stdout).trim().to_owned()
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}
