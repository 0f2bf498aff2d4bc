//! An attribute that changes a field's type after a derive has read it.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Gives a tuple struct the fields in the attribute, in place of its own.
#[proc_macro_attribute]
pub fn retype(fields: TokenStream, item: TokenStream) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Group(old) if old.delimiter() == Delimiter::Parenthesis => {
            Group::new(Delimiter::Parenthesis, fields.clone()).into()
        }
        other => other,
    };
    item.into_iter().map(replace).collect()
}
