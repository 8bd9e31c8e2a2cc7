//! One allocation that holds a key, its deadline and its value.
//!
//! ```text
//! narrow: form, clock[3], key length u8,  payload length u8,  [deadline: 6 bytes], key, payload
//! wide:   form, clock[3], key length u32, payload length u32, [deadline: 8 bytes], key, payload
//! ```
//!
//! The payload is the value itself while that is small, and otherwise the address of an [`Object`].
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;

use crate::UnixMs;
use crate::value::{Kind, Object};

const KIND: u8 = 0b111;
const WIDE: u8 = 1 << 3;
const DEADLINE: u8 = 1 << 4;
const BOXED: u8 = 1 << 5;
const VARIANT: u8 = 1 << 6;
const EPOCH: u8 = 1 << 7;

const CLOCK_AT: usize = 1;
const LENGTHS_AT: usize = 4;
const NARROW_DEADLINE_BYTES: usize = 6;

/// Rounds up as the allocator would, so that growth within a size class is free.
#[inline]
pub(crate) fn size_class(size: usize) -> usize {
    let step = if size <= 64 { 8 } else { size.next_power_of_two() / 8 };
    (size + step - 1) & !(step - 1)
}

/// Everything that the layout of an entry depends on.
#[derive(Clone, Copy)]
struct Shape {
    form: u8,
    key_len: usize,
    payload_len: usize,
}

impl Shape {
    #[inline]
    fn new(form: u8, key_len: usize, payload_len: usize, deadline: Option<UnixMs>) -> Shape {
        let far = deadline.is_some_and(|deadline| deadline >> (8 * NARROW_DEADLINE_BYTES) != 0);
        let wide = if (key_len | payload_len) > 255 || far { WIDE } else { 0 };
        assert!((key_len | payload_len) <= u32::MAX as usize);
        let form = form & !(WIDE | DEADLINE) | wide | if deadline.is_some() { DEADLINE } else { 0 };
        Shape { form, key_len, payload_len }
    }

    #[inline]
    fn deadline_at(self) -> usize {
        if self.form & WIDE == 0 { LENGTHS_AT + 2 } else { LENGTHS_AT + 8 }
    }

    #[inline]
    fn key_at(self) -> usize {
        let deadline_len = if self.form & WIDE == 0 { NARROW_DEADLINE_BYTES } else { 8 };
        self.deadline_at() + if self.form & DEADLINE == 0 { 0 } else { deadline_len }
    }

    #[inline]
    fn payload_at(self) -> usize {
        self.key_at() + self.key_len
    }

    #[inline]
    fn layout(self) -> Layout {
        Layout::from_size_align(size_class(self.payload_at() + self.payload_len), 1)
            .expect("lengths fit in 32 bits")
    }
}

/// Owns an entry.
pub struct Entry(NonNull<u8>);

// SAFETY: an entry owns its allocation and its object, which is `Send`.
unsafe impl Send for Entry {}
const _: () = {
    const fn is_send<T: Send>() {}
    is_send::<Object>();
};

/// Borrows an entry.
#[derive(Clone, Copy)]
pub struct EntryRef<'a>(NonNull<u8>, PhantomData<&'a Entry>);

impl<'a> EntryRef<'a> {
    /// # Safety
    /// `address` came from [`Entry::into_raw`], and that entry stays alive and unchanged for `'a`.
    #[inline]
    pub(crate) unsafe fn from_raw(address: NonNull<u8>) -> Self {
        EntryRef(address, PhantomData)
    }

    /// # Safety
    /// The bytes at `offset` lie within the entry and hold a `T`.
    #[inline]
    unsafe fn read<T>(self, offset: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(offset).cast::<T>().read_unaligned() }
    }

    #[inline]
    fn form(self) -> u8 {
        // SAFETY: every entry starts with its form.
        unsafe { self.read(0) }
    }

    #[inline]
    fn shape(self) -> Shape {
        let form = self.form();
        // SAFETY: the form says how wide the lengths are.
        let [key_len, payload_len] = unsafe {
            match form & WIDE {
                0 => self.read::<[u8; 2]>(LENGTHS_AT).map(usize::from),
                _ => self.read::<[u32; 2]>(LENGTHS_AT).map(|len| len as usize),
            }
        };
        Shape { form, key_len, payload_len }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        Kind::from_bits(self.form() & KIND)
    }

    #[inline]
    pub fn key(self) -> &'a [u8] {
        let shape = self.shape();
        // SAFETY: the shape describes this allocation, and the key is initialised.
        unsafe { slice::from_raw_parts(self.0.add(shape.key_at()).as_ptr(), shape.key_len) }
    }

    #[inline]
    pub fn deadline(self) -> Option<UnixMs> {
        let shape = self.shape();
        // SAFETY: a deadline follows the lengths when the form says so. A narrow one is read together
        // with the two length bytes before it.
        (shape.form & DEADLINE != 0).then(|| unsafe {
            match shape.form & WIDE {
                0 => u64::from_le(self.read(LENGTHS_AT)) >> 16,
                _ => self.read(shape.deadline_at()),
            }
        })
    }

    /// A flag that each kind of value uses in its own way.
    #[inline]
    pub(crate) fn variant(self) -> bool {
        self.form() & VARIANT != 0
    }

    /// The value, if it is held in the entry itself. Otherwise empty.
    #[inline]
    pub(crate) fn inline(self) -> &'a [u8] {
        let shape = self.shape();
        let len = if shape.form & BOXED == 0 { shape.payload_len } else { 0 };
        // SAFETY: the shape describes this allocation, and the payload is initialised.
        unsafe { slice::from_raw_parts(self.0.add(shape.payload_at()).as_ptr(), len) }
    }

    /// Without its object.
    pub(crate) fn allocated_bytes(self) -> usize {
        self.shape().layout().size()
    }

    #[inline]
    fn object_address(self) -> Option<NonNull<Object>> {
        // SAFETY: a boxed payload is the address of an object.
        (self.form() & BOXED != 0).then(|| unsafe { self.read(self.shape().payload_at()) })
    }

    #[inline]
    pub(crate) fn object(self) -> Option<&'a Object> {
        // SAFETY: the entry owns the object, and is borrowed for `'a`.
        self.object_address().map(|object| unsafe { object.as_ref() })
    }

    #[inline]
    pub(crate) fn clock(self) -> u32 {
        // SAFETY: every entry starts with its form and clock.
        u32::from_le(unsafe { self.read(0) }) >> 8
    }

    #[inline]
    pub(crate) fn set_clock(self, clock: u32) {
        // SAFETY: no reference ever covers the clock, and an entry is never shared between threads.
        unsafe { ptr::copy_nonoverlapping(clock.to_le_bytes().as_ptr(), self.0.add(CLOCK_AT).as_ptr(), 3) }
    }

    /// Differs from its database's while a snapshot has yet to copy the entry.
    #[inline]
    pub(crate) fn epoch(self) -> bool {
        self.form() & EPOCH != 0
    }

    #[inline]
    pub(crate) fn set_epoch(self, epoch: bool) {
        // SAFETY: as for the clock, and the layout does not depend on this bit.
        unsafe { self.0.write(self.form() & !EPOCH | if epoch { EPOCH } else { 0 }) }
    }

    /// A copy without the object.
    #[inline]
    fn shell_as(self, key: &[u8]) -> Entry {
        let mut shell = Entry::new(self.kind(), key, self.inline(), self.deadline());
        shell.set_variant(self.variant());
        shell
    }

    /// An independent copy under another name, with the same deadline.
    pub fn copy_as(self, key: &[u8]) -> Entry {
        let mut copy = self.shell_as(key);
        if let Some(object) = self.object() {
            copy.set_object(object.clone());
        }
        copy
    }
}

impl Entry {
    #[inline]
    pub(crate) fn new(kind: Kind, key: &[u8], value: &[u8], deadline: Option<UnixMs>) -> Entry {
        let shape = Shape::new(kind as u8, key.len(), value.len(), deadline);
        // SAFETY: the payload is written straight after the entry is made, and is not boxed.
        unsafe {
            let entry = Entry::without_payload(shape, key, deadline);
            ptr::copy_nonoverlapping(value.as_ptr(), entry.0.add(shape.payload_at()).as_ptr(), value.len());
            entry
        }
    }

    /// # Safety
    /// `shape` was made from `key` and `deadline`. The caller writes the payload before any other use.
    #[inline]
    unsafe fn without_payload(shape: Shape, key: &[u8], deadline: Option<UnixMs>) -> Entry {
        let layout = shape.layout();
        // SAFETY: the layout is not empty, and has room for the header and key.
        unsafe {
            let address =
                NonNull::new(alloc::alloc(layout)).unwrap_or_else(|| alloc::handle_alloc_error(layout));
            address.cast::<u32>().write_unaligned(0);
            let mut entry = Entry(address);
            entry.write_header(shape, deadline);
            ptr::copy_nonoverlapping(key.as_ptr(), address.add(shape.key_at()).as_ptr(), key.len());
            entry
        }
    }

    /// # Safety
    /// `shape` was made from `deadline`, and describes the allocation and its contents from now on.
    #[inline]
    unsafe fn write_header(&mut self, shape: Shape, deadline: Option<UnixMs>) {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.write(shape.form);
            let (lengths, deadline_at) = (self.0.add(LENGTHS_AT), self.0.add(shape.deadline_at()));
            if shape.form & WIDE == 0 {
                lengths.cast().write_unaligned([shape.key_len as u8, shape.payload_len as u8]);
                if let Some(deadline) = deadline {
                    ptr::copy_nonoverlapping(
                        deadline.to_le_bytes().as_ptr(),
                        deadline_at.as_ptr(),
                        NARROW_DEADLINE_BYTES,
                    );
                }
            } else {
                lengths.cast().write_unaligned([shape.key_len as u32, shape.payload_len as u32]);
                if let Some(deadline) = deadline {
                    deadline_at.cast().write_unaligned(deadline);
                }
            }
        }
    }

    #[inline]
    pub(crate) fn into_raw(self) -> NonNull<u8> {
        std::mem::ManuallyDrop::new(self).0
    }

    /// # Safety
    /// `address` came from [`Entry::into_raw`], and is given back only once.
    #[inline]
    pub(crate) unsafe fn from_raw(address: NonNull<u8>) -> Entry {
        Entry(address)
    }

    #[inline]
    pub fn view(&self) -> EntryRef<'_> {
        EntryRef(self.0, PhantomData)
    }

    #[inline]
    fn set_form(&mut self, mask: u8, bits: u8) {
        debug_assert_eq!(mask & (WIDE | DEADLINE), 0);
        // SAFETY: the layout does not depend on these bits, and callers keep BOXED true to the payload.
        unsafe { self.0.write(self.view().form() & !mask | bits) }
    }

    #[inline]
    pub(crate) fn set_variant(&mut self, variant: bool) {
        self.set_form(VARIANT, if variant { VARIANT } else { 0 });
    }

    /// Replaces `range` of the payload with `len` bytes, sets the deadline, and returns where the bytes start.
    ///
    /// # Safety
    /// The caller initialises the new bytes before any other use, and leaves a boxed payload whole.
    #[inline]
    unsafe fn reshape(&mut self, range: Range<usize>, len: usize, deadline: Option<UnixMs>) -> NonNull<u8> {
        let old = self.view().shape();
        assert!(range.start <= range.end && range.end <= old.payload_len && len <= u32::MAX as usize);
        let tail = old.payload_len - range.end;
        let new = Shape::new(old.form, old.key_len, range.start + len + tail, deadline);
        // SAFETY: both shapes describe their allocations, and every range copied lies within their payloads.
        unsafe {
            let payload = self.0.add(old.payload_at());
            if new.form == old.form && new.layout() == old.layout() {
                if tail != 0 {
                    payload.add(range.end).copy_to(payload.add(range.start + len), tail);
                }
                self.write_header(new, deadline);
                return payload.add(range.start);
            }
            let moved = Entry::without_payload(new, self.view().key(), deadline);
            let target = moved.0.add(new.payload_at());
            payload.copy_to_nonoverlapping(target, range.start);
            payload.add(range.end).copy_to_nonoverlapping(target.add(range.start + len), tail);
            moved.view().set_clock(self.view().clock());
            alloc::dealloc(std::mem::replace(&mut self.0, moved.into_raw()).as_ptr(), old.layout());
            target.add(range.start)
        }
    }

    #[inline]
    pub(crate) fn set_deadline(&mut self, deadline: Option<UnixMs>) {
        let end = self.view().shape().payload_len;
        // SAFETY: no bytes are added or removed.
        unsafe { self.reshape(end..end, 0, deadline) };
    }

    /// Replaces the whole value and the deadline, reusing the allocation if they fit. Returns any old object.
    #[inline]
    pub(crate) fn assign(
        &mut self,
        kind: Kind,
        value: &[u8],
        deadline: Option<UnixMs>,
    ) -> Option<Box<Object>> {
        let old = self.take_object();
        self.set_form(KIND | VARIANT, kind as u8);
        let whole = 0..self.view().shape().payload_len;
        // SAFETY: the payload is not boxed, and the new bytes are written at once.
        unsafe {
            self.reshape(whole, value.len(), deadline)
                .as_ptr()
                .copy_from_nonoverlapping(value.as_ptr(), value.len())
        };
        old
    }

    /// Replaces `range` of an inline value with `len` zeros, and returns them to be filled in.
    #[inline]
    pub(crate) fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        assert!(self.view().form() & BOXED == 0);
        // SAFETY: the payload is not boxed, and the new bytes are zeroed at once.
        unsafe {
            let start = self.reshape(range, len, self.view().deadline());
            start.write_bytes(0, len);
            slice::from_raw_parts_mut(start.as_ptr(), len)
        }
    }

    /// The value, if it is held in the entry itself. Otherwise empty.
    #[inline]
    pub(crate) fn inline_mut(&mut self) -> &mut [u8] {
        let (at, len) = (self.view().shape().payload_at(), self.view().inline().len());
        // SAFETY: the same bytes as `inline`, and the entry is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.0.add(at).as_ptr(), len) }
    }

    #[inline]
    pub(crate) fn object_mut(&mut self) -> Option<&mut Object> {
        // SAFETY: the entry owns the object, and is borrowed exclusively.
        self.view().object_address().map(|mut object| unsafe { object.as_mut() })
    }

    /// Moves the value out of the entry into `object`. Returns any old object.
    pub(crate) fn set_object(&mut self, object: Object) -> Option<Box<Object>> {
        let old = self.take_object();
        let whole = 0..self.view().shape().payload_len;
        // SAFETY: the new bytes are the address that BOXED promises.
        unsafe {
            let payload = self.reshape(whole, size_of::<*mut Object>(), self.view().deadline());
            payload.cast().write_unaligned(Box::into_raw(Box::new(object)));
        }
        self.set_form(BOXED, BOXED);
        old
    }

    /// Makes the value an empty inline one again, and returns any object.
    pub(crate) fn clear(&mut self) -> Option<Box<Object>> {
        self.assign(self.view().kind(), &[], self.view().deadline())
    }

    /// Leaves the old address behind as plain bytes, which the caller replaces or frees.
    #[inline]
    fn take_object(&mut self) -> Option<Box<Object>> {
        let object = self.view().object_address()?;
        self.set_form(BOXED, 0);
        // SAFETY: the entry owned the object, and no longer refers to it.
        Some(unsafe { Box::from_raw(object.as_ptr()) })
    }

    /// Frees the entry, but not its object.
    #[inline]
    pub(crate) fn into_object(mut self) -> Option<Box<Object>> {
        self.take_object()
    }

    /// The same value, deadline and record of use under another name.
    pub fn renamed(self, key: &[u8]) -> Entry {
        self.view().shell_as(key).succeeding(self)
    }

    /// The same entry at another address. Its object moves too, but not what that points to.
    pub(crate) fn relocated(self) -> Entry {
        let moved = self.view().shell_as(self.view().key());
        moved.view().set_epoch(self.view().epoch());
        moved.succeeding(self)
    }

    /// Takes over the object and the record of use.
    fn succeeding(mut self, old: Entry) -> Entry {
        self.view().set_clock(old.view().clock());
        if let Some(object) = old.into_object() {
            self.set_object(*object);
        }
        self
    }
}

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        drop(self.take_object());
        // SAFETY: the shape gives the layout that the entry was allocated with.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.view().shape().layout()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use slotwise_resp::Blob;

    #[test]
    fn an_entry_keeps_its_parts_through_every_change_of_shape() {
        let mut rng = fastrand::Rng::with_seed(1);
        for key_len in [0, 16, 255, 256] {
            let key = vec![b'k'; key_len];
            let (mut value, mut deadline) = (Vec::new(), None);
            let mut entry = Entry::new(Kind::String, &key, &value, deadline);
            entry.view().touch(7000);
            for _ in 0..if cfg!(miri) { 100 } else { 3000 } {
                let bytes = vec![rng.u8(..); *rng.choice(&[0, 1, 9, 40, 300]).unwrap()];
                match rng.u8(..5) {
                    0 => {
                        deadline = *rng
                            .choice(&[None, Some(1), Some((1 << 48) - 1), Some(1 << 48), Some(u64::MAX)])
                            .unwrap();
                        entry.set_deadline(deadline);
                    }
                    1 => {
                        entry.set_object(Object::String(Blob::new(bytes.clone())));
                        entry.set_deadline(deadline);
                        let copy = entry.view().copy_as(b"copy").renamed(b"again");
                        assert!(
                            matches!(copy.view().object(), Some(Object::String(blob)) if **blob == bytes)
                        );
                        assert!(entry.assign(Kind::String, &bytes, deadline).is_some());
                        value = bytes;
                    }
                    _ => {
                        let start = rng.usize(..=value.len());
                        let range = start..rng.usize(start..=value.len());
                        entry.splice(range.clone(), bytes.len()).copy_from_slice(&bytes);
                        value.splice(range, bytes);
                    }
                }
                let view = entry.view();
                assert_eq!((view.key(), view.inline(), view.deadline()), (&key[..], &value[..], deadline));
                assert_eq!(view.idle_seconds(10_000), 3);
            }
        }
    }
}
