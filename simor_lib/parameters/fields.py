"""Each parameter's name, type, default and help, but for those of `Setup` and of the recipes.

After a change, scripts/list_parameters.py rewrites the manual's tables.
"""

from typing import Annotated, Literal

from pydantic import Field

from simor_lib.base.checks import Count, CountOrAuto, Factor, Norm, Percent, Positive, Rate, Seed
from simor_lib.base.project import Profile
from simor_lib.data.columns import Lists
from simor_lib.data.splitting import SplitBy
from simor_lib.engines import EngineName
from simor_lib.metrics.queries import MatchLevel
from simor_lib.metrics.translations import Tokenizer
from simor_lib.models.recipe import Batching, ModelKind
from simor_lib.parameters.types import (
    Ablation,
    Arms,
    CorpusName,
    EstimatorData,
    Extra,
    Function,
    Link,
    LinkingData,
    NoneOrSeveral,
    QueryControl,
    SeedsByPattern,
    Several,
    SplitName,
    TargetData,
    TranslationControl,
)
from simor_lib.running.setup import Setup
from simor_lib.study.rivals import RIVALS, RivalName
from simor_lib.targets.detection import FormsName
from simor_lib.targets.draws import Rewriting
from simor_lib.targets.lists import Brackets, Separator
from simor_lib.targets.renaming import Pattern

Example = Literal["orders", "lists", "renamings", "paraphrases", "rows", "function"]


class Fields(Setup):
    profile: Profile = "demo"
    """The file in `params/` to start from: `demo`, `tiny`, `laptop` or `paper`."""
    data_dir: str = ""
    """Where [data](data.md) is looked for and downloaded to. Empty: `$SIMOR_DATA`, else the user's
    cache folder."""
    mirror: Annotated[str, Field(pattern=r"^(https?://\S+)?$")] = ""
    """An address that replaces the scheme and host of every data download."""
    seeds: Several[Seed] = (1,)
    """Each condition runs once for each. A seed sets the weights, the batches, the dropout, the
    clause orders, and which paraphrases a cell draws."""
    arm_seeds: SeedsByPattern = ()
    """In a parameter file, a mapping from patterns like those of `only` to seeds, in place of
    `seeds`. The first pattern that fits an arm counts."""
    data_seed: Seed = 0
    """Sets what all runs share: held-out pairs, subsets, the paraphraser, its round trips and the
    references."""
    only: Several[str] = ("*",)
    """Patterns over `experiment/condition` that pick runs: `cfq`, `mt/*/20to*`,
    `cfq/mcd1/order/x10`, `linking/scan/*/inductive`."""
    engine: EngineName = "torch"
    """`torch`, or `opennmt`, which `paper` uses. See [Engines](engines.md)."""
    reproduce: bool = False
    """With `laptop`, a notebook draws the committed records at once, and needs no data. Set it to
    load the data and check or train the runs. `simor run` always does."""
    draw_only: bool = False
    """A notebook draws all the records that its study's folder holds, and trains nothing. `simor
    figures` sets it."""
    records_from: str = ""
    """The committed folder that is being looked at, if any. It is set for you."""

    cfq_splits: Several[SplitName] = ("generated",)
    """Any of `mcd1`, `mcd2`, `mcd3`, `random_split`, `question_complexity_split`,
    `question_pattern_split`, `query_complexity_split`, `query_pattern_split`, `pooled`,
    `generated`; or `mcd2-partial` and `mcd3-partial`, the rows of those that MCD1 has too. Figure 2
    is of the first."""
    cfq_augmentation: Rewriting = "order"
    """`order` permutes clauses; `renaming` renames variables."""
    cfq_factors: Several[Factor] = (1, 10, 100)
    """Targets for each question, from 1 to 10,000."""
    cfq_controls: NoneOrSeveral[QueryControl] = ()
    """Any of `arbitrary` (one fixed random order for each question), `fresh` (a new order at every
    use), `variables` (new names at every use) and `entities` (new names on both sides, at every
    use)."""
    cfq_tenfold_steps: Count = 0
    """The most updates of the runs [on the paper's terms](plan.md#on-the-papers-terms), which stop
    once they are past 42%. Time estimates count them all. 0: there are no such runs."""
    cfq_train_size: Count = 0
    """Cut train to this many pairs. 0: all."""
    cfq_seen_size: Count = 0
    """Training questions that are scored as a further test set, `seen`. 0: none."""
    cfq_held_out_size: Positive = 400
    """Questions taken out of train, to be scored in distribution."""
    cfq_test_size: Count = 0
    """Cut each of dev and test to this many pairs. 0: all."""
    cfq_curve_size: Positive = 200
    """Questions of each set that are decoded at each validation."""
    cfq_match: MatchLevel = "order"
    """The score that Figure 3 shows: `text`, `order` or `renaming`. Records hold all three."""
    cfq_thresholds: Several[Percent] = (20, 42, 80)
    """Percentages. Figure 3 marks the first step at which each is reached."""
    cfq_smoothing: Positive = 3
    """Validations in Figure 3's moving average. The verdicts keep the plan's three."""
    cfq_beam: Positive = 1
    """The beam for the final scores. 1 is greedy."""

    beyond_steps: Count = 0
    """Updates of the weights. 0: there is no such run."""
    beyond_grouped: bool = True
    """Whether targets say a conjunction once: `M0 p , q M1 , M2` for four clauses. Predictions are
    written out in full before they are scored, but not by `load_run`."""
    beyond_fresh_orders: bool = False
    """Whether a query's clauses get a new random order at every use."""
    beyond_triples_steps: Count = 0
    """Updates of [the model that predicts a set of triples](triples.md), which is the condition
    `mcd1/triples`. Its other settings are fixed. 0: there is no such run."""

    mt_data: CorpusName = "generated"
    """`generated`, `multi30k`, `wmt16` or `wmt-sample`."""
    mt_percents: Several[Percent] = (20, 40, 60, 80, 100)
    """The nested subsets, as percentages of the corpus. Five give 15 cells."""
    mt_controls: NoneOrSeveral[TranslationControl] = ()
    """What else the smallest subset is grown to the largest with: `duplicates`, and on Multi30k
    `descriptions`, which people wrote of the same image."""
    mt_train_size: Count = 0
    """Cut the corpus to this many pairs. 0: all."""
    mt_test_size: Count = 0
    """Cut each of validation and test to this many pairs. 0: all."""
    mt_paraphrases: Positive = 4
    """Round trips for each training pair."""
    mt_paraphrase_beam: Positive = 2
    """The beam of the training pairs' round trips."""
    mt_references: Positive = 10
    """References for each test sentence, the original included."""
    mt_validation_references: Positive = 1
    """References for each validation sentence, the original included."""
    mt_reference_trips: Positive = 25
    """Round trips that a sentence's references are drawn from."""
    mt_reference_beam: Positive = 5
    """The beam of the references' round trips."""
    mt_beam: Positive = 5
    """The beam for the final scores."""

    paraphraser: Literal["trained", "pretrained"] = "trained"
    """`trained` by the study (`generated` and `multi30k` have a third language), or
    `pretrained`."""
    paraphraser_steps: Positive = 500
    """Steps for each trained translator. The rest of its recipe is that of the `mt_` model."""
    paraphraser_there: Annotated[str, Field(min_length=1)] = "facebook/wmt19-en-ru"
    """The pretrained translator out of English: a Hugging Face name or a folder."""
    paraphraser_back: Annotated[str, Field(min_length=1)] = "facebook/wmt19-ru-en"
    """The pretrained translator into English: a Hugging Face name or a folder."""
    paraphraser_there_prompt: str = ""
    """Text put before each sentence on the way there, for models such as T5."""
    paraphraser_back_prompt: str = ""
    """Text put before each sentence on the way back."""
    paraphraser_max_length_ratio: Annotated[float, Field(gt=1)] = 1.5
    """A round trip is dropped if it is this many times longer or shorter than the original, in
    characters."""
    other_paraphraser: str = ""
    """A pretrained model that writes a second set of test references, and nothing that is trained
    on. Empty: none."""
    other_paraphraser_there_prompt: str = "Translate English to German:"
    """Its prompt on the way there, as it makes both legs."""
    other_paraphraser_back_prompt: str = "Translate German to English:"
    """Its prompt on the way back."""
    other_paraphraser_trips: Positive = 4
    """Its round trips for each test sentence, with `mt_paraphrase_beam`. Each distinct one is a
    reference."""

    linking_data: Several[LinkingData] = ("scan",)
    """Any of `scan`, `geo`, `adv` (variants), `geography`, `advising` (entity rules) and
    `translation` (a dictionary, with the `mt_` data and model)."""
    linking_models: Several[ModelKind] = ("rnn",)
    """For `scan`, `geo` and `adv`: any of `rnn`, `cnn` and `transformer`."""
    linking_links: Several[Link] = ("none", "inductive", "deductive")
    """Any of `none`, `inductive`, `deductive`, and `deductive_variants`, which leaves out the
    primitives' own rules."""
    linking_ablations: NoneOrSeveral[Ablation] = ()
    """Any of `samples2` … `samples999`, `primitives1` … `primitives3`, `contexts0` … `contexts99`,
    and `unprompted`."""
    linking_further_models: Several[ModelKind] = ("rnn",)
    """The models for the ablations and for entity rules."""
    linking_order_factors: NoneOrSeveral[Factor] = ()
    """On GEO, with `linking_further_models`: so many random orders of each query's `WHERE`
    conditions, with and without the inductive link, scored in any order. 1 is the order given."""
    linking_pilot_seeds: NoneOrSeveral[Seed] = ()
    """Seeds that the linking verdicts leave out, because their scores were known before the
    [plan](plan.md)."""
    linking_dictionary: str = ""
    """A [file of pairs](data.md#reading-your-own-pairs), each a word and its translation. Empty:
    one is derived from the training pairs."""
    linking_engine: Literal["", "torch", "opennmt"] = ""
    """The engine for these runs. Empty: that of `engine`."""
    linking_link_percent: Annotated[float, Field(ge=0, le=100)] = 2
    """Links to variants are repeated until they are about this percentage of the other training
    pairs. 0: each stands once."""
    linking_held_out_percent: Annotated[float, Field(gt=0, le=50)] = 10
    """Of the samples without variants, those taken out of training."""
    linking_test_size: Count = 2000
    """Test items, drawn at random. 0: all."""
    linking_curve_size: Positive = 200
    """Dev and held-out items that are decoded at each validation."""
    linking_beam: Positive = 1
    """The beam for the final scores. 1 is greedy."""
    linking_scan_steps: Positive = 2000
    """Steps on `scan`, for every model."""
    linking_geo_steps: Positive = 2000
    """Steps on `geo` and `geography`, for every model."""
    linking_adv_steps: Positive = 2000
    """Steps on `adv` and `advising`, for every model."""
    linking_rnn_layers: Positive = 1
    """The RNN's layers."""
    linking_cnn_layers: Positive = 4
    """The CNN's layers."""
    linking_transformer_layers: Positive = 2
    """The Transformer's layers."""
    linking_rnn_learning_rate: Rate = 0.01
    """The RNN's learning rate."""
    linking_cnn_learning_rate: Rate = 0.002
    """The CNN's learning rate."""
    linking_transformer_learning_rate: Rate = 0.002
    """The Transformer's learning rate."""

    target_data: NoneOrSeveral[TargetData] = ()
    """Any of `cfq-1000`, `cfq-10000`, `cfq-all`, `e2e`, `tatoeba`, `cogs`, `svamp` and `multi30k`,
    or of the generated `queries`, `sentences` and `translations`. With any, `simor` runs this study
    and not the papers'. With none, the notebook takes the generated ones for `demo` and `tiny`, or
    else the real ones."""
    target_seeds: NoneOrSeveral[Seed] = ()
    """With none, each data set has as many as [the plan](plan.md#which-target) gives it."""
    target_steps: Count = 0
    """Of each final run. A tuning trial has half as many. 0: the plan's, for each data set."""
    target_batching: Batching = "sorted"
    """On the real data sets: `sorted`, as the plan was run, or [`mixed`](engines.md#batches)."""

    estimator_data: NoneOrSeveral[EstimatorData] = ()
    """Any of `cfq`, `cmudict`, `tatoeba` and `e2e`, or the generated `lists`. With any, `simor`
    runs this study and not the papers'. With none, the notebook takes `lists` for `demo` and
    `tiny`, or else the real ones."""

    your_example: Literal["", Example] = ""
    """`orders`, `lists`, `renamings`, `paraphrases`, `rows` or `function`. Sets the files and the
    extra targets from [`examples/`](../examples), over any values that you give for those. It
    also makes 1,500 the default of `your_most_steps`."""
    your_pairs: str = ""
    """The training file. With `your_targets`, the file of sources."""
    your_targets: str = ""
    """For aligned files: the targets that go with `your_pairs`."""
    your_validation: str = ""
    """A file like `your_pairs`. Empty: this part is split off `your_pairs`, by source."""
    your_validation_targets: str = ""
    """For aligned files: the targets that go with `your_validation`."""
    your_test: str = ""
    """A file like `your_pairs`. Empty: this part is split off `your_pairs`, by source."""
    your_test_targets: str = ""
    """For aligned files: the targets that go with `your_test`."""
    your_source_column: str = "source"
    """The sources' column or key: its name, or its number from 1. The default also finds [other
    usual names](data.md#which-columns-are-read)."""
    your_target_column: str = "target"
    """The targets' column or key, likewise."""
    your_lists: Lists = "auto"
    """What [a list in a cell](data.md#lists-in-cells) is: `references`, `tokens`, `text`, or
    `auto`."""
    your_group: str = ""
    """A column whose equal values mark related rows, such as those of one template. A group stays
    in one part, and intervals resample whole groups."""
    your_split_by: SplitBy = "hash"
    """`hash` gives each source its part by its own text. `position` shuffles the rows, so any edit
    to the file draws a new split."""
    your_held_out_percent: Annotated[float, Field(gt=0, lt=50)] = 10
    """The percentage of sources that each split-off part takes."""
    your_held_out_size: Count = 2000
    """The most sources that each split-off part takes. 0: no most."""
    your_curve_size: Positive = 200
    """Validation sources that are decoded at each validation."""
    your_extra: Extra = "rows"
    """`rows`, `orders`, `renamings`, `paraphrases`, or `module:function`. Unless it is set,
    `your_forms: arithmetic` makes it `orders`."""
    your_factor: Annotated[Factor, Field(ge=2)] = 10
    """The most targets for a pair, its own included: 2 to 10,000."""
    your_forms: FormsName = "auto"
    """The [kind of target](targets.md): `sparql`, `sql`, `logic`, `arithmetic`, `json`, `list`,
    `triples`, `text`, or `auto`."""
    your_separator: Separator = "."
    """For a list: the text between items."""
    your_brackets: Brackets = "{}"
    """For a list: the two characters or words around the items. Empty: the whole target."""
    your_variables: Pattern = r"\?\w+"
    """For `renamings`: a regular expression for a variable."""
    your_match: Function = ""
    """A `module:function` that accepts more outputs as valid, or gives them a number."""
    your_metric: Literal["auto", "match", "bleu", "chrf", "ter"] = "auto"
    """`match`, `bleu`, `chrf`, `ter`, or `auto`, which [follows the
    data](your-data.md#the-metric)."""
    your_metrics: NoneOrSeveral[str] = ()
    """Further [metrics](reference.md#metric), by name or as `module:function`. They score the
    stored outputs, with no training."""
    your_rivals: NoneOrSeveral[RivalName] = RIVALS
    """The [rivals](comparing.md#rivals) that are screened, where they apply: any of `canonical`,
    `random`, `aligned` and `dropout`."""
    your_arms: Arms = "{}"
    """[Further arms](comparing.md#rivals), trained with every seed: a list of rivals' names, or a
    mapping from each arm's name to its `targets` and its changes to the recipe."""
    your_most_steps: CountOrAuto = "auto"
    """The cap on [steps that follow the curves](comparing.md#the-model-and-its-steps). `auto` is
    a fixed amount of arithmetic, a few minutes of one core for each run."""
    your_smallest: Norm | None = None
    """The least difference that matters, in the metric's points. Unless given, 2."""
    your_by: NoneOrSeveral[str] = ()
    """Columns of your files to [break the scores down by](your-data.md#where-the-arms-differ)."""
    your_tokenizer: Tokenizer = "auto"
    """BLEU's tokeniser: `13a`, `intl`, `zh`, `char`, `none`, `ja-mecab`, `ko-mecab`, or `auto`,
    which follows the script. The two MeCab ones need `sacrebleu[ja]` or `sacrebleu[ko]`."""
    your_beam: Positive = 1
    """The beam for the final scores. 1 is greedy."""
