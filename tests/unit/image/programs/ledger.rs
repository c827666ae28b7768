// Crashes beneath generics, a trait object, closures and iterators.
use std::hint::black_box;

mod ledger {
    pub trait Account {
        fn post(&self, amount: u32) -> u32;
    }

    pub struct Broken;

    #[inline(never)]
    fn store(amount: u32) -> u32 {
        let place = std::hint::black_box(8usize);
        unsafe { std::arch::asm!("mov byte ptr [{0}], 1", in(reg) place) };
        std::hint::black_box(amount)
    }

    impl Account for Broken {
        fn post(&self, amount: u32) -> u32 {
            store(amount) + 1
        }
    }

    #[inline(never)]
    pub fn total<T: Copy + Into<u32>>(account: &dyn Account, amounts: &[T]) -> u32 {
        amounts.iter().map(|amount| account.post((*amount).into())).sum()
    }
}

fn main() {
    let account: &dyn ledger::Account = &ledger::Broken;
    println!("{}", ledger::total(black_box(account), black_box(&[1u8, 2, 3])));
}
