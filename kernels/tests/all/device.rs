use flowsentry_kernels::{Access, Device, Error, ImagePool, PixelLayout, Pool, Size, Uploader};

use crate::support::device;
use crate::support::texture::{render, texture};

#[test]
fn handles_share_a_context_and_an_unknown_name_lists_the_devices() {
    let device = device();
    assert!(
        Device::open(&device.info().name.to_uppercase())
            .unwrap()
            .shares_context(&device)
    );
    let message = Device::open("no such chip").unwrap_err().to_string();
    assert!(message.contains(&device.info().name), "{message}");
}

#[test]
fn a_pool_reuses_only_what_nobody_holds() {
    let mut pool = Pool::<u32>::new(&device(), 4);
    let held = pool.take().unwrap();
    held.map(Access::Replace)
        .unwrap()
        .values_mut()
        .unwrap()
        .fill(7);
    assert_eq!(pool.take().unwrap().read().unwrap(), [0; 4]);
    drop(held);
    assert_eq!(pool.take().unwrap().read().unwrap(), [7; 4]);
}

#[test]
fn readers_share_a_mapping_and_exclude_a_writer() {
    let buffer = device().upload(&[1u8, 2, 3]).unwrap();
    let readers = [(); 2].map(|()| buffer.map(Access::Read).unwrap());
    assert_eq!(*readers[1], [1, 2, 3]);
    assert!(buffer.map(Access::Modify).is_err());
    drop(readers);
    buffer.map(Access::Modify).unwrap().values_mut().unwrap()[0] = 9;
    assert_eq!(buffer.read().unwrap(), [9, 2, 3]);
}

#[test]
fn the_device_leaves_alone_what_the_host_has_mapped() {
    let [target, source] = [1u8, 2].map(|value| device().upload(&[value; 16 * 16 * 2]).unwrap());
    let reading = target.map(Access::Read).unwrap();
    let refusal = target.copy_from(&source).unwrap_err().to_string();
    assert!(refusal.contains("while it is mapped"), "{refusal}");
    device().finish().unwrap();
    assert_eq!(reading[0], 1);
    source.copy_from(&target).unwrap();
    drop(reading);

    let yuy2 = PixelLayout::Luma { step: 2, offset: 0 };
    let mut unpacker = Uploader::new(&device(), Size::new(16, 16), yuy2).unwrap();
    let writing = source.map(Access::Modify).unwrap();
    assert!(target.copy_from(&source).is_err() && unpacker.adopt(&source).is_err());
    drop(writing);
    assert_eq!(unpacker.adopt(&source).unwrap().read().unwrap(), [1; 256]);
}

#[test]
fn what_cannot_fit_is_refused() {
    let huge = Pool::<f32>::new(&device(), usize::MAX / 2).take();
    assert!(matches!(huge, Err(Error::TooLarge { .. })));
    let short = ImagePool::new(&device(), Size::new(16, 16)).upload(&[0u8; 255], 16);
    assert!(matches!(short, Err(Error::Invalid(_))));
    assert!(Uploader::new(&device(), Size::new(15, 16), PixelLayout::GREY).is_err());
}

#[test]
fn tiny_packed_frames_give_their_luma() {
    let size = Size::new(17, 16);
    let grey = render(size.width, size.height, |x, y| texture(1, x, y));
    let bgrx = PixelLayout::Rgb {
        step: 4,
        offsets: [2, 1, 0],
    };
    let uyvy = PixelLayout::Luma { step: 2, offset: 1 };
    for (layout, pixel) in [
        (bgrx, &[1, 1, 1, 0][..]),
        (uyvy, &[0, 1]),
        (PixelLayout::GREY, &[1]),
    ] {
        let padded_row = |row: &[u8]| {
            let bytes = row
                .iter()
                .flat_map(|&grey| pixel.iter().map(move |&on| on * grey));
            bytes.chain([0xaa; 3]).collect::<Vec<u8>>()
        };
        let plane: Vec<u8> = grey.chunks(size.width).flat_map(padded_row).collect();
        let mut uploader = Uploader::new(&device(), size, layout).unwrap();
        let luma = uploader
            .upload(&plane, size.width * pixel.len() + 3)
            .unwrap();
        assert_eq!(luma.read().unwrap(), grey, "{layout:?}");
    }
}
