//! The forms that a generic type takes in its impls, and the bounds that each form needs.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    DeriveInput, GenericParam, Generics, Ident, Lifetime, PredicateType, Type, TypeParamBound,
    WherePredicate, parse_quote,
};

/// A form of the type `Foo<'h, T>`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Instance {
    /// `Foo<'h, T>`
    Declared,
    /// `Foo<'__heap, T>`
    Shortened,
    /// `Foo<'static, T::Kind>`
    KindOfDeclared,
    /// `Foo<'__heap, At<'__heap, T>>`
    AtOfDeclared,
    /// `Foo<'static, T>`, where `T` is a kind
    Kind,
    /// `Foo<'__heap, T::At<'__heap>>`, where `T` is a kind
    AtOfKind,
}

pub(crate) struct Params<'a> {
    name: &'a Ident,
    /// The parameters, without bounds or defaults.
    generics: Generics,
    /// Their bounds, wherever they were written.
    bounds: Vec<PredicateType>,
}

impl<'a> Params<'a> {
    pub fn new(input: &'a DeriveInput) -> syn::Result<Self> {
        if let Some(extra) = input.generics.lifetimes().nth(1) {
            let message = "a `Trace` type has at most one lifetime, which stands for the heap";
            return Err(syn::Error::new_spanned(extra, message));
        }
        let mut generics = input.generics.clone();
        let mut bounds = Vec::new();
        for param in &mut generics.params {
            match param {
                GenericParam::Type(param) => {
                    let (name, inline) = (&param.ident, std::mem::take(&mut param.bounds));
                    if let WherePredicate::Type(bound) = parse_quote!(#name: #inline) {
                        bounds.push(bound);
                    }
                    (param.colon_token, param.eq_token, param.default) = (None, None, None);
                }
                GenericParam::Const(param) => (param.eq_token, param.default) = (None, None),
                GenericParam::Lifetime(_) => {}
            }
        }
        for predicate in
            generics.where_clause.take().into_iter().flat_map(|clause| clause.predicates)
        {
            if let WherePredicate::Type(bound) = predicate {
                bounds.push(bound);
            }
        }
        Ok(Self { name: &input.ident, generics, bounds })
    }

    pub fn generics(&self) -> &Generics {
        &self.generics
    }

    pub fn lifetime(&self) -> Option<&Lifetime> {
        self.generics.lifetimes().next().map(|param| &param.lifetime)
    }

    pub fn without_lifetime(&self) -> Vec<&GenericParam> {
        self.generics.params.iter().filter(|p| !matches!(p, GenericParam::Lifetime(_))).collect()
    }

    pub fn type_names(&self) -> impl Iterator<Item = &Ident> {
        self.generics.type_params().map(|param| &param.ident)
    }

    pub fn instance(&self, instance: Instance) -> Type {
        let (name, (_, arguments, _)) = (self.name, self.generics.split_for_impl());
        let mut ty = parse_quote!(#name #arguments);
        Substitute { params: self, instance }.visit_type_mut(&mut ty);
        ty
    }

    /// The type's own bounds, restated for each of `instances`.
    pub fn bounds(&self, instances: &[Instance]) -> Vec<TokenStream> {
        let restate = |&instance: &Instance| {
            self.bounds.iter().cloned().filter_map(move |mut bound| {
                if instance != Instance::Declared {
                    bound.bounds = bound
                        .bounds
                        .into_iter()
                        .filter(|b| !self.implied(b, &bound.bounded_ty))
                        .collect();
                }
                Substitute { params: self, instance }.visit_predicate_type_mut(&mut bound);
                if matches!(instance, Instance::AtOfDeclared | Instance::AtOfKind) {
                    let binder = bound.lifetimes.get_or_insert_with(|| parse_quote!(for<>));
                    binder.lifetimes.push(parse_quote!('__heap));
                }
                (!bound.bounds.is_empty()).then(|| bound.into_token_stream())
            })
        };
        instances.iter().flat_map(restate).collect()
    }

    /// Whether every form of a parameter meets `bound` anyway. Restating it would only hide from
    /// the compiler what it knows.
    fn implied(&self, bound: &TypeParamBound, on: &Type) -> bool {
        let on_parameter = self.type_names().any(|name| *name == on.to_token_stream().to_string());
        match bound {
            TypeParamBound::Trait(bound) if on_parameter => {
                let name = bound.path.segments.last().map(|segment| segment.ident.to_string());
                matches!(name.as_deref(), Some("Trace" | "Send" | "Sync" | "Sized"))
            }
            TypeParamBound::Lifetime(_) => on_parameter,
            _ => false,
        }
    }
}

struct Substitute<'a> {
    params: &'a Params<'a>,
    instance: Instance,
}

impl VisitMut for Substitute<'_> {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if self.params.lifetime() == Some(lifetime) {
            match self.instance {
                Instance::Declared => {}
                Instance::KindOfDeclared | Instance::Kind => *lifetime = parse_quote!('static),
                _ => *lifetime = parse_quote!('__heap),
            }
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        let name = match ty {
            Type::Path(path) if path.qself.is_none() => path.path.get_ident(),
            _ => None,
        };
        let Some(name) = name.filter(|&name| self.params.type_names().any(|own| own == name))
        else {
            return visit_mut::visit_type_mut(self, ty);
        };
        *ty = Type::Verbatim(match self.instance {
            Instance::Declared | Instance::Shortened | Instance::Kind => return,
            Instance::KindOfDeclared => quote!(<#name as ::tallyheap::Trace>::Kind),
            Instance::AtOfDeclared => quote!(::tallyheap::At<'__heap, #name>),
            Instance::AtOfKind => quote!(<#name as ::tallyheap::Kind>::At<'__heap>),
        });
    }
}
