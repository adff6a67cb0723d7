//! What does a language model reply?
