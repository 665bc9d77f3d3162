//! Each command says the same with and without the index, on random histories that people have tampered with before
//! and after it was made. `MODEL_SEEDS=300` tries more of them.

use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use loadwatch::base::parallel;
use loadwatch::base::time::{DAY, HOUR, MINUTE, SECOND, Time, Zone};
use loadwatch::demo::writer::{Api, Failure, Job, Pair, Process, Results, id, key};

use super::super::{pack, sweep};
use super::{index, zips};
use crate::support::{Home, set_mtime, setting};

const KEYS: u64 = 60;

struct World {
    home: Home,
    rng: Rng,
    now: Time,
    jobs: Vec<Job>,
    /// A copy of each file that a run has left, under the same name in another folder.
    kept: Vec<Pair>,
    /// How often a run or a person does something odd, in a hundred.
    oddness: u8,
}

impl World {
    fn new(seed: u64) -> Self {
        let (home, mut rng) = (Home::new(), Rng::with_seed(seed));
        let job = home.job().api([Api::Soap, Api::Bulk1, Api::Bulk2][rng.usize(..3)]);
        let mut jobs = vec![job.clone()];
        match rng.u8(..10) {
            0..=2 => jobs.push(job.prefix("001").columns(&["EXT_ID", "NAME", "CITY"])),
            3 => jobs.push(job.columns(&["EXT_ID", "LASTNAME", "EMAIL", "DESCRIPTION", "CITY"])),
            4 => jobs.push(job.prefix("001").columns(&["ACCOUNT_NO", "NAME"]).fixed("accounts")),
            _ => {}
        }
        let key = ["\"EXT_ID\"", "\"EXT_ID\"", "[\"EXT_ID\", \"LASTNAME\"]"][rng.usize(..3)];
        home.config(&format!("key = {key}\nlog = \"sdl.log\"\n[archive]\nafter = \"1d\""));
        home.write("sdl.log", "");
        fs::create_dir(home.path("kept")).unwrap();
        let oddness = [0, 3, 12][rng.usize(..3)];
        World { home, rng, now: Time::now(), jobs, kept: Vec::new(), oddness }
    }

    fn is_odd(&mut self) -> bool {
        self.rng.u8(..100) < self.oddness
    }

    fn results(&mut self) -> Results<'static> {
        let (first, good) = (self.rng.u64(..KEYS), self.rng.u64(..4));
        let bad = if self.rng.u8(..6) == 0 { self.rng.u64(1..3) } else { 0 };
        let failure = [Failure::MISSING_NAME, Failure::LOCKED][self.rng.usize(..2)];
        Results::default().succeed(first..first + good).fail(first + good..first + good + bad, failure)
    }

    fn run(&mut self, time: Time) -> Pair {
        let lasting = if self.is_odd() { 3 * HOUR } else { SECOND * self.rng.u32(5..90) };
        let (job, results) = (self.jobs[self.rng.usize(..self.jobs.len())].at(time).lasting(lasting), self.results());
        let pair = match self.is_odd().then(|| self.rng.u8(..4)) {
            Some(0) => job.die().unwrap(),
            Some(1) => {
                let mut run = job.start().unwrap();
                run.succeed(0..200).unwrap();
                run.kill()
            }
            Some(2) => {
                let mut process =
                    Process::launch(&job.lasting(Default::default()), "contacts", &self.home.path("sdl.log")).unwrap();
                process.log_in().unwrap().begin(9).unwrap().send(&results).unwrap();
                let pair = process.run().unwrap().pair().clone();
                process.fail("Read timed out").unwrap();
                pair
            }
            _ => job.load_all(&results).unwrap(),
        };
        let [success, error] = [&pair.success, &pair.error].map(|file| self.copy(file, "kept", true));
        self.kept.push(Pair { success, error });
        pair
    }

    fn copy(&self, file: &PathBuf, folder: &str, keeps_time: bool) -> PathBuf {
        let copy = self.home.path(folder).join(file.file_name().unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, &copy).unwrap();
        set_mtime(
            &copy,
            if keeps_time { file.metadata().unwrap().modified().unwrap().into() } else { self.now - HOUR },
        );
        copy
    }

    /// Somebody does one thing to the folder or the archives.
    fn tamper(&mut self) {
        let Pair { success, error } = self.kept[self.rng.usize(..self.kept.len())].clone();
        let (keeps_time, time) = (self.rng.bool(), self.now - MINUTE * self.rng.u32(60..9 * 24 * 60));
        let zip = self.home.path(&format!("status/Archive/by-hand-{}.zip", self.rng.u8(..3)));
        let some_zip = self.rng.choice(zips(&self.home));
        match (self.rng.u8(..13), some_zip) {
            (0, _) => [success, error].iter().for_each(|file| _ = self.copy(file, "status/restored", keeps_time)),
            (1, _) => _ = self.copy(&error, "status", keeps_time),
            (2, _) => _ = self.home.write("status/errors to fix.csv", fs::read(error).unwrap()),
            (3, _) => {
                let text = fs::read_to_string(&success).unwrap().replacen(&key(0)[..key(0).len() - 1], "x", 1);
                self.home.write(&format!("status/{}", success.file_name().unwrap().display()), text.replace('"', ""));
            }
            (4, _) => pack(
                &zip,
                None,
                &[&success, &error][..self.rng.usize(1..=2)].iter().map(|file| file.as_path()).collect::<Vec<_>>(),
            ),
            (5, _) => sweep(&zip, None, &self.run(time)),
            (8, _) => _ = self.home.write("status/backup.txt", fs::read(success).unwrap()),
            (9, _) => _ = fs::rename(self.run(time).success, self.home.path("status/renamed.txt")),
            (10, _) => {
                _ = fs::rename(self.copy(&error, "status/restored", true), self.home.path("status/olderror.csv"))
            }
            (11, _) => {
                let copy = self.home.write("status/backup_success.csv", fs::read(success).unwrap());
                set_mtime(&copy, time);
            }
            (6, Some(zip)) => fs::remove_file(zip).unwrap(),
            (7, Some(zip)) => fs::write(&zip, &fs::read(&zip).unwrap()[..20]).unwrap(),
            _ => _ = self.run(time),
        }
    }

    fn maybe_tamper(&mut self) {
        for _ in 0..self.rng.u8(..=self.oddness / 4 + 1) {
            self.tamper();
        }
    }

    fn commands(&mut self) -> Vec<Vec<String>> {
        let first = self.rng.u64(..KEYS);
        self.jobs[0].input("../source.csv", first..first + 8).unwrap();
        let mut days_ago = |days: std::ops::Range<u32>| self.now - HOUR * self.rng.u32(24 * days.start..24 * days.end);
        let (since, until) = (days_ago(4..9), days_ago(1..4));
        let sync = if self.rng.bool() { "--sync=contacts" } else { "" };
        let commands = [
            "check".into(),
            format!("errors --since={since} --output=csv {sync}"),
            format!("errors --group --until={until} --code=UNABLE_TO_LOCK_ROW"),
            format!("errors --outstanding --output=csv {sync}"),
            format!("retry --since={since} {sync}"),
            format!("retry --since={since} --sync=contacts --ignore-gaps --skip-unreadable"),
            format!("retry --since={since} --until={until} --sync=contacts --skip-unreadable"),
            format!("reconcile --last --source=source.csv --skip-unreadable {sync}"),
            format!("find {} --sync=contacts --output=csv", key(self.rng.u64(..KEYS + 10))),
            format!("find {} --sync=contacts --since={since}", id("003", self.rng.u64(..KEYS))),
            format!("scan --since={since} --output=csv"),
        ];
        commands.iter().map(|command| command.split_whitespace().map(String::from).collect()).collect()
    }

    /// All that a command prints, but for the present time, and how long ago or ahead others are.
    fn answer(&self, command: &[String]) -> String {
        let args: Vec<_> = command.iter().map(String::as_str).chain(["--config.file=loadwatch.toml"]).collect();
        let (began, done) = (Time::now(), self.home.run(&args));
        assert!(!done.stderr.contains("Usage:"), "{}", done.stderr);
        let is_timeless = |piece: &&str| !piece.ends_with(" ago") && !piece.starts_with("in ");
        let text = format!("exit code {}\n{}{}", done.code, done.stdout, done.stderr);
        let seconds = (0..=Time::now().since(began).as_secs() + 1).map(|n| began + SECOND * n as u32);
        let text = seconds.fold(text, |text, time| text.replace(&Zone::Local.show(time), "now"));
        text.split(['(', ')']).filter(is_timeless).collect()
    }

    /// A command's answer, which must be the same without the index.
    fn agreed_answer(&self, command: &[String], case: &str) -> String {
        let (index, aside) = (self.home.path("state/index"), self.home.path("index"));
        let with_index = self.answer(command);
        fs::rename(&index, &aside).unwrap();
        let without = self.answer(command);
        fs::rename(&aside, &index).unwrap();
        assert!(with_index == without, "{case}, {command:?}:\n{with_index}\n\nand with no index:\n{without}");
        with_index
    }
}

#[test]
fn each_command_answers_the_same_with_and_without_the_index() {
    let seeds = Vec::from_iter(setting("FIRST_SEED", 0)..setting("MODEL_SEEDS", 6));
    // Each seed starts many commands in turn, which is slow under Wine.
    parallel::map_on(6, &seeds, |&seed| {
        let mut world = World::new(seed);
        for turn in (1..60).rev() {
            world.run(world.now - 4 * HOUR * turn);
        }
        world.home.run(&["archive", "--config.file=loadwatch.toml"]);
        world.maybe_tamper();
        assert!(index(&world.home) > 3, "seed {seed}");
        world.maybe_tamper();
        for command in world.commands() {
            world.agreed_answer(&command, &format!("seed {seed}"));
        }
    });
}

#[test]
fn so_it_does_where_most_of_the_history_is_too_old_to_be_read() {
    let mut world = World { oddness: 0, ..World::new(1) };
    for turn in (1..1400).rev() {
        world.run(world.now - HOUR * turn);
    }
    world.home.run(&["archive", "--config.file=loadwatch.toml"]);
    index(&world.home);
    let since = format!("--since={}", world.now - 3 * DAY);
    let command = ["retry", &since, "--sync=contacts"].map(String::from);
    assert!(world.agreed_answer(&command, "as it was").contains("any failed rows from before"));

    // Only the file that it copies shows that this is no run.
    let has_rows = |pair: &&Pair| fs::read_to_string(&pair.success).unwrap().lines().count() > 2;
    let old = fs::read(&world.kept.iter().find(has_rows).unwrap().success).unwrap();
    set_mtime(&world.home.write("status/backup_success.csv", old), world.now - 10 * MINUTE);
    world.agreed_answer(&command, "with a copy");
}
