use crate::counting::ALLOCATIONS;
use crate::support::*;
use spikeloop_devices::amplifier::{AmplifierEvent, AmplifierSource, Block};
use spikeloop_devices::clock::Clock;
use spikeloop_devices::intan::{Follower, Format, Recording, WriterOptions};

pub fn allocations_in(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

#[test]
#[cfg_attr(windows, ignore = "Windows allocates to open a file")]
fn streaming_allocates_nothing() {
    for format in Format::ALL {
        let (folder, info) = (tempfile::tempdir().unwrap(), rig(120));
        let mut follower = Follower::new(folder.path(), Clock::real(), None).unwrap();
        let options = WriterOptions { split_samples: Some(20_000), ..WriterOptions::new(format) };
        let directory = record(folder.path(), &info, options, &signals(&info, &[(0, 9000), (9040, 41_000)]));
        let (mut recording, mut block) = (Recording::open(directory).unwrap(), Block::default());
        assert!(allocations_in(|| assert!(recording.read(&mut block).unwrap())) > 0);
        assert_eq!(allocations_in(|| while recording.read(&mut block).unwrap() {}), 0, "{format}");
        assert_eq!(block.end(), 41_000);

        while follower.drain(&mut block).unwrap() != AmplifierEvent::Data {}
        let follow = || {
            while block.end() < 20_000 {
                assert_eq!(follower.drain(&mut block), Some(AmplifierEvent::Data));
            }
        };
        assert_eq!(allocations_in(follow), 0, "{format}");
    }
}
