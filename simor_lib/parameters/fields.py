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
    """The file in `params/` to start from."""
    data_dir: str = ""
    """Where [data](running.md#data) is kept. Empty: `$SIMOR_DATA`, else the user's cache folder."""
    mirror: Annotated[str, Field(pattern=r"^(https?://\S+)?$")] = ""
    """An address that replaces the scheme and host of every data download."""
    seeds: Several[Seed] = (1,)
    """Each arm runs once for each."""
    arm_seeds: SeedsByPattern = ()
    """In a file, seeds by patterns like those of `only`. The first that fits counts."""
    data_seed: Seed = 0
    """Draws what all runs share: splits, subsets and paraphrases."""
    only: Several[str] = ("*",)
    """Patterns over `experiment/arm` that pick runs, such as `cfq` or `mt/*/20to*`."""
    engine: EngineName = "torch"
    """`torch`, or [`opennmt`](models.md#opennmt-py)."""
    reproduce: bool = False
    """With `laptop`, load the data and check or train each run, before drawing."""
    draw_only: bool = False
    """Draw all the folder's records, and train nothing."""
    records_from: str = ""
    """The committed folder in view. It is set for you."""

    cfq_splits: Several[SplitName] = ("generated",)
    """Any of `mcd1` to `mcd3`, CFQ's five other splits, those five `pooled`, `mcd2-partial`,
    `mcd3-partial` and `generated`."""
    cfq_augmentation: Rewriting = "order"
    """`order` permutes clauses; `renaming` renames variables."""
    cfq_factors: Several[Factor] = (1, 10, 100)
    """Targets for each question, from 1 to 10,000."""
    cfq_controls: NoneOrSeveral[QueryControl] = ()
    """Any of `arbitrary` (one random order), `fresh` (a new one at every use), `variables` and
    `entities` (new names)."""
    cfq_tenfold_steps: Count = 0
    """The most steps of the runs [with the paper's
    hyperparameters](plan.md#the-papers-hyperparameters). 0: none."""
    cfq_train_size: Count = 0
    """Cut train to this many pairs. 0: all."""
    cfq_seen_size: Count = 0
    """Training questions that are scored too."""
    cfq_held_out_size: Positive = 400
    """Questions taken out of train, to be scored."""
    cfq_test_size: Count = 0
    """Cut dev and test to this many pairs. 0: all."""
    cfq_curve_size: Positive = 200
    """Questions of each set in the curves."""
    cfq_match: MatchLevel = "order"
    """Figure 3 shows the match by `text`, `order` or `renaming`."""
    cfq_thresholds: Several[Percent] = (20, 42, 80)
    """Percentages whose first step is reported."""
    cfq_smoothing: Positive = 3
    """Validations in Figure 3's moving average."""
    cfq_beam: Positive = 1
    """The beam for the final scores."""

    beyond_steps: Count = 0
    """Steps of [the Transformer with grouped clauses](results.md#beyond-the-paper). 0: none."""
    beyond_grouped: bool = True
    """Write `M0 p , q M1 , M2` for four clauses. `load_run` leaves outputs so."""
    beyond_fresh_orders: bool = False
    """Draw a new order at every use."""
    beyond_triples_steps: Count = 0
    """Steps of [the model of sets](models.md#sets-of-triples). 0: none."""

    mt_data: CorpusName = "generated"
    """`generated`, `multi30k`, `wmt16` or `wmt-sample`."""
    mt_percents: Several[Percent] = (20, 40, 60, 80, 100)
    """The nested subsets, as percentages of the corpus."""
    mt_controls: NoneOrSeveral[TranslationControl] = ()
    """Any of `duplicates` and, on Multi30k, `descriptions`."""
    mt_train_size: Count = 0
    """Cut the corpus to this many pairs. 0: all."""
    mt_test_size: Count = 0
    """Cut validation and test to this many pairs. 0: all."""
    mt_paraphrases: Positive = 4
    """Round trips for each training pair."""
    mt_paraphrase_beam: Positive = 2
    """The beam of the training pairs' round trips."""
    mt_references: Positive = 10
    """References for each test sentence, the original included."""
    mt_validation_references: Positive = 1
    """References for each validation sentence."""
    mt_reference_trips: Positive = 25
    """Round trips that references are drawn from."""
    mt_reference_beam: Positive = 5
    """The beam of the references' round trips."""
    mt_beam: Positive = 5
    """The beam for the final scores."""

    paraphraser: Literal["trained", "pretrained"] = "trained"
    """`trained`, on `generated` or `multi30k`, or `pretrained`."""
    paraphraser_steps: Positive = 500
    """Steps for each trained translator."""
    paraphraser_there: Annotated[str, Field(min_length=1)] = "facebook/wmt19-en-ru"
    """The pretrained translator out of English, by name or folder."""
    paraphraser_back: Annotated[str, Field(min_length=1)] = "facebook/wmt19-ru-en"
    """The pretrained translator into English."""
    paraphraser_there_prompt: str = ""
    """A prefix on the way there, such as `Translate English to German:`."""
    paraphraser_back_prompt: str = ""
    """A prefix on the way back."""
    paraphraser_max_length_ratio: Annotated[float, Field(gt=1)] = 1.5
    """A round trip this many times longer or shorter is dropped."""
    other_paraphraser: str = ""
    """A pretrained model that writes a second set of test references."""
    other_paraphraser_there_prompt: str = "Translate English to German:"
    """Its prefix on the way there."""
    other_paraphraser_back_prompt: str = "Translate German to English:"
    """Its prefix on the way back."""
    other_paraphraser_trips: Positive = 4
    """Its round trips for each test sentence."""

    linking_data: Several[LinkingData] = ("scan",)
    """Any of `scan`, `geo`, `adv`, `geography`, `advising` and `translation`."""
    linking_models: Several[ModelKind] = ("rnn",)
    """For `scan`, `geo` and `adv`: any of `rnn`, `cnn` and `transformer`."""
    linking_links: Several[Link] = ("none", "inductive", "deductive")
    """Any of the defaults, and `deductive_variants`, which has no rules for known words."""
    linking_ablations: NoneOrSeveral[Ablation] = ()
    """Any of `samples2` … `samples999`, `primitives1` … `primitives3`, `contexts0` … `contexts99`,
    and `unprompted`."""
    linking_further_models: Several[ModelKind] = ("rnn",)
    """The models for the ablations and for entity rules."""
    linking_order_factors: NoneOrSeveral[Factor] = ()
    """On GEO, so many orders of each query's conditions."""
    linking_pilot_seeds: NoneOrSeveral[Seed] = ()
    """Seeds that the verdicts leave out."""
    linking_dictionary: str = ""
    """A file of words and their translations. Empty: derive one from the training pairs."""
    linking_engine: Literal["", "torch", "opennmt"] = ""
    """The engine for linking. Empty: that of `engine`."""
    linking_link_percent: Annotated[float, Field(ge=0, le=100)] = 2
    """Links are repeated up to this percentage of the training pairs. 0: once each."""
    linking_held_out_percent: Annotated[float, Field(gt=0, le=50)] = 10
    """The percentage of pairs taken out of training."""
    linking_test_size: Count = 2000
    """Test items, drawn at random. 0: all."""
    linking_curve_size: Positive = 200
    """Items of each set in the curves."""
    linking_beam: Positive = 1
    """The beam for the final scores."""
    linking_scan_steps: Positive = 2000
    """Steps on `scan`."""
    linking_geo_steps: Positive = 2000
    """Steps on `geo` and `geography`."""
    linking_adv_steps: Positive = 2000
    """Steps on `adv` and `advising`."""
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
    """Runs notebook 10, on [the plan's data sets](plan.md#which-target), or the generated
    `queries`, `sentences` and `translations`."""
    target_seeds: NoneOrSeveral[Seed] = ()
    """Seeds in notebooks 10 and 11. Empty: the plan's."""
    target_steps: Count = 0
    """Steps in notebooks 10 and 11. 0: the plan's."""
    target_batching: Batching = "sorted"
    """[`sorted` or `mixed`](method.md#batches), on real data."""

    estimator_data: NoneOrSeveral[EstimatorData] = ()
    """Runs notebook 11, on [the plan's data sets](plan.md#the-estimator), or the generated
    `lists`."""

    your_example: Literal["", Example] = ""
    """`orders`, `lists`, `renamings`, `paraphrases`, `rows` or `function`, from
    [`examples/`](../examples), with at most 1,500 steps."""
    your_pairs: str = ""
    """The training file. With `your_targets`, the file of sources."""
    your_targets: str = ""
    """For aligned files, the training targets."""
    your_validation: str = ""
    """The validation file. Empty: it is split off the training file."""
    your_validation_targets: str = ""
    """For aligned files, the validation targets."""
    your_test: str = ""
    """The test file. Empty: it is split off the training file."""
    your_test_targets: str = ""
    """For aligned files, the test targets."""
    your_source_column: str = "source"
    """The sources' column, by name or by number from 1. `Data` calls it `source`."""
    your_target_column: str = "target"
    """The targets' column. `Data` calls it `target`."""
    your_lists: Lists = "auto"
    """Whether [a list in a cell](your-data.md#files) is `references`, `tokens` or `text`."""
    your_group: str = ""
    """A column that marks related rows, such as those of one template."""
    your_split_by: SplitBy = "hash"
    """`hash`, or `position`, with which any edit draws a new split."""
    your_held_out_percent: Annotated[float, Field(gt=0, lt=50)] = 10
    """The percentage of sources that each split-off part takes."""
    your_held_out_size: Count = 2000
    """The most sources that a split-off part takes. 0: no limit."""
    your_curve_size: Positive = 200
    """Validation sources in the curves."""
    your_extra: Extra = "rows"
    """The [extra targets](your-data.md#extra-targets). With `arithmetic`, the default is
    `orders`."""
    your_factor: Annotated[Factor, Field(ge=2)] = 10
    """The most targets for a pair, its own included: 2 to 10,000."""
    your_forms: FormsName = "auto"
    """The [kind of target](your-data.md#kinds-of-target)."""
    your_separator: Separator = "."
    """For a list: the text between items."""
    your_brackets: Brackets = "{}"
    """For a list: the two characters or words around the items. Empty: the whole target."""
    your_variables: Pattern = r"\?\w+"
    """For `renamings`: a regular expression for a variable."""
    your_match: Function = ""
    """A `module:function` of (source, output, target) that accepts or scores outputs."""
    your_metric: Literal["auto", "match", "bleu", "chrf", "ter"] = "auto"
    """`match`, `bleu`, `chrf`, `ter`, or [`auto`](your-data.md#the-metric)."""
    your_metrics: NoneOrSeveral[str] = ()
    """Further [metrics](method.md#metrics), by name or as `module:function`."""
    your_rivals: NoneOrSeveral[RivalName] = RIVALS
    """The [rivals](method.md#rivals) to try."""
    your_arms: Arms = "{}"
    """Further arms, such as `{deep: {targets: extra, layers: 4}}`, or rivals' names. `targets` can
    be a `module:function`."""
    your_most_steps: CountOrAuto = "auto"
    """The cap on [steps](method.md#model-size-and-steps)."""
    your_smallest: Norm | None = None
    """The least difference that matters. Unless given, 2 points, or 2% of an open-ended score."""
    your_by: NoneOrSeveral[str] = ()
    """Columns to break the scores down by."""
    your_tokenizer: Tokenizer = "auto"
    """BLEU's tokeniser, by sacreBLEU's name. `auto` follows the script. MeCab's need
    `sacrebleu[ja]` or `sacrebleu[ko]`."""
    your_beam: Positive = 1
    """The beam for the final scores."""
