/// The trade between time and accuracy. It decides every tuning value that is left unset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quality {
    Fast,
    #[default]
    Balanced,
    Accurate,
}
